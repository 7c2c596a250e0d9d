import { type BaseClient, type BaseClientOptions, type MessageQueue, TopicRouteData } from 'rocketmq-client-nodejs';
import { BrokerError, hasProblem } from '../broker-error.ts';
import type { BrokerSecrets, Connection } from '../connection.ts';
import type { CallPlace } from './explain.ts';
import { type Link, type LinkOptions, openLink } from './link.ts';
import { type Definition, definition, type Service, service } from './protocol.ts';

const HEARTBEAT_MS = 10_000;
const FAREWELL_TIMEOUT_MS = 1_000;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export interface SessionOptions<Client extends BaseClient> extends Pick<CallPlace, 'topic' | 'group'> {
  createClient(options: BaseClientOptions): Client;
  onCommand?: LinkOptions['onCommand'];
}

/**
 * One client of one topic, registered with the proxies in its route.
 *
 * The official client signs, and words the settings and messages, but is never started. Its own start can hang
 * without saying why, its shutdown leaves timers that throw, and its channels take no CA and no full-size body.
 */
export interface Session<Client extends BaseClient> {
  client: Client;
  /** The first of the connection's endpoints that worked. */
  endpoint: string;
  route: TopicRouteData;
  /** The proxy's answer to the client's settings. */
  settings: Definition.Settings;
  linkTo(queue: MessageQueue): Link;
  /** Never fails. */
  close(): Promise<void>;
}

/** Tries the endpoints in order. */
export async function openSession<Client extends BaseClient>(
  connection: Connection,
  options: SessionOptions<Client>,
): Promise<Session<Client>> {
  const failures: BrokerError[] = [];
  for (const endpoint of connection.endpoints) {
    const open = async (fresh: boolean): Promise<Session<Client>> =>
      openAt(endpoint, connection, await connection.secrets({ fresh }), options);
    try {
      return await open(false).catch((error) => {
        if (hasProblem(error, 'credentials', 'tls')) return open(true);
        throw error;
      });
    } catch (error) {
      // Anything else is the cluster's answer, and another of its proxies would give the same. Routes are
      // cached by each proxy, so the next one may have a topic that this one lacks.
      if (!hasProblem(error, 'unreachable', 'tls', 'route', 'failed', 'no-topic')) throw error;
      failures.push(error);
    }
  }
  // A proxy that is down must not hide what the others said of the topic.
  const telling = failures.find(({ problem }) => problem === 'no-topic') ?? failures[0];
  throw new BrokerError(telling?.problem ?? 'unreachable', failures.map(({ message }) => message).join('\n'));
}

async function openAt<Client extends BaseClient>(
  endpoint: string,
  { tls, namespace }: Connection,
  { credentials, ca }: BrokerSecrets,
  { topic, group, createClient, onCommand }: SessionOptions<Client>,
): Promise<Session<Client>> {
  const client = createClient({ endpoints: endpoint, namespace, sessionCredentials: credentials, logger: SILENT });
  client.getRpcClientManager().close();

  const links = new Map<string, Link>();
  const linkAt = (address: string): Link => {
    const link =
      links.get(address) ?? openLink({ place: { endpoint, address, tls, topic, group }, ca, client, onCommand });
    links.set(address, link);
    return link;
  };
  const closeLinks = (): void => {
    for (const link of links.values()) link.close();
  };
  const linkTo = (queue: MessageQueue): Link => {
    const [first] = queue.broker.endpoints.addressesList;
    // A proxy behind a load balancer answers with the endpoint itself.
    return linkAt(first ? `${first.host}:${first.port}` : endpoint);
  };

  try {
    const route = await queryRoute(linkAt(endpoint), client, namespace);
    const proxies = [...new Set(route.messageQueues.map(linkTo))];
    // One is enough: a broker that is down must not hold up the others.
    const settings = await Promise.any(proxies.map((link) => link.register())).catch(({ errors }: AggregateError) => {
      throw errors[0] ?? new BrokerError('failed', `The broker at ${endpoint} has no queue for the topic ${topic}.`);
    });
    const groupName = group && resource(group.name, namespace);
    const clientType = group ? definition.ClientType.SIMPLE_CONSUMER : definition.ClientType.PRODUCER;
    const heartbeat = new service.HeartbeatRequest().setGroup(groupName).setClientType(clientType);
    const farewell = new service.NotifyClientTerminationRequest().setGroup(groupName);
    const timer = setInterval(() => Promise.allSettled(proxies.map((link) => beat(link, heartbeat))), HEARTBEAT_MS);
    return {
      client,
      endpoint,
      route,
      settings,
      linkTo,
      async close() {
        clearInterval(timer);
        await Promise.allSettled(
          proxies.map((link) =>
            link.call((stub, ...rest) => stub.notifyClientTermination(farewell, ...rest), FAREWELL_TIMEOUT_MS),
          ),
        );
        closeLinks();
      },
    };
  } catch (error) {
    closeLinks();
    throw error;
  }
}

export function resource(name: string, namespace: string): Definition.Resource {
  return new definition.Resource().setName(name).setResourceNamespace(namespace);
}

async function queryRoute(link: Link, client: BaseClient, namespace: string): Promise<TopicRouteData> {
  const request = new service.QueryRouteRequest()
    .setTopic(resource(link.place.topic, namespace))
    .setEndpoints(client.getEndpoints().toProtobuf());
  const response = await link.call<Service.QueryRouteResponse>((stub, ...rest) => stub.queryRoute(request, ...rest));
  return new TopicRouteData(response.getMessageQueuesList());
}

async function beat(link: Link, request: Service.HeartbeatRequest): Promise<void> {
  await link.register();
  await link.call((stub, ...rest) => stub.heartbeat(request, ...rest));
}
