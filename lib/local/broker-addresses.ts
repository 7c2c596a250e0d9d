import { BrokerError, hasProblem } from '../rocketmq/broker-error.ts';
import { openCluster } from '../rocketmq/classic/cluster.ts';
import { ANSWER, REQUEST } from '../rocketmq/classic/codes.ts';
import { type Connection, plainClassicConnection, plainConnection } from '../rocketmq/connection.ts';
import { openSender } from '../rocketmq/sender.ts';

/** A broker without TLS or credentials, as `--broker` and `--name-server` give it. With both, gRPC is spoken. */
export interface BrokerAddresses {
  broker?: string;
  nameServer?: string[];
}

/** What a broker answers to a request that only name servers know. */
const NOT_SUPPORTED = 3;

/** Undefined if neither was given. */
export function connectionAt({ broker, nameServer = [] }: BrokerAddresses): Connection | undefined {
  if (broker) return { ...plainConnection(broker), nameServers: nameServer };
  return nameServer.length > 0 ? plainClassicConnection(...nameServer) : undefined;
}

export function describeAddresses({ endpoints, nameServers }: Connection): string {
  return [...endpoints, ...nameServers.map((address) => `name server ${address}`)].join(', ');
}

/** Throws the error of a first contact, or a better one if a port was given to the wrong option. */
export async function explainWrongPort(error: unknown, connection: Connection, topic: string): Promise<never> {
  if (!hasProblem(error, 'unreachable', 'failed')) throw error;
  const given = [
    ...connection.endpoints.map((address) => ({ address, as: 'proxy' })),
    ...connection.nameServers.map((address) => ({ address, as: 'name server' })),
  ];
  for (const { address, as } of given) {
    const found =
      (await classicServerAt(address, topic)) ?? (as === 'proxy' ? undefined : await proxyAt(address, topic));
    if (!found || found === as) continue;
    const advice = {
      proxy: `${address} is a gRPC proxy, not a name server. Use --broker ${address}.`,
      'name server': `${address} is a name server, not a gRPC proxy. Use --name-server ${address}.`,
      broker: `${address} is a broker's own port. Give its name server, usually on port 9876, to --name-server.`,
    };
    throw new BrokerError('unreachable', advice[found], { cause: error });
  }
  throw error;
}

async function classicServerAt(address: string, topic: string): Promise<'name server' | 'broker' | undefined> {
  const cluster = openCluster(plainClassicConnection(address));
  try {
    const request = { code: REQUEST.route, fields: { topic } };
    const { code } = await cluster.call(address, request, { accept: [ANSWER.noTopic, NOT_SUPPORTED] });
    return code === NOT_SUPPORTED ? 'broker' : 'name server';
  } catch {
    return undefined;
  } finally {
    cluster.close();
  }
}

async function proxyAt(address: string, topic: string): Promise<'proxy' | undefined> {
  try {
    await (await openSender(plainConnection(address), topic)).close();
    return 'proxy';
  } catch (error) {
    return hasProblem(error, 'no-topic', 'credentials') ? 'proxy' : undefined;
  }
}
