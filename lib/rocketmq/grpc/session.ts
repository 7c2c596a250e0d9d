import { type BaseClient, type BaseClientOptions, type MessageQueue, TopicRouteData } from 'rocketmq-client-nodejs';
import { BrokerError, hasProblem } from '../broker-error.ts';
import type { BrokerSecrets, Connection } from '../connection.ts';
import type { CallPlace } from './explain.ts';
import { type Link, type LinkOptions, openLink } from './link.ts';
import { chooseNaming, type Naming, NO_NAMESPACE, nameIn, resourceIn } from './naming.ts';
import { type Definition, definition, type Service, service } from './protocol.ts';

const HEARTBEAT_MS = 10_000;
const FAREWELL_TIMEOUT_MS = 1_000;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

type Names = Pick<CallPlace, 'topic' | 'group'>;

/** The names are those of the settings, without the namespace. */
export interface SessionOptions<Client extends BaseClient> extends Names {
  createClient(options: BaseClientOptions, naming: Naming): Client;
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
  /** That of the endpoint, with the names as the broker has them. */
  place: CallPlace;
  naming: Naming;
  route: TopicRouteData;
  /** The proxy's answer to the client's settings. */
  settings: Definition.Settings;
  linkTo(queue: MessageQueue): Link;
  /** Throws unless this other topic has a route. */
  findTopic(topic: string): Promise<unknown>;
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
  connection: Connection,
  secrets: BrokerSecrets,
  options: SessionOptions<Client>,
): Promise<Session<Client>> {
  const { credentials, ca } = secrets;
  const { topic, group, createClient, onCommand } = options;
  const naming = await namingAt(endpoint, connection, secrets, options);
  const place = { endpoint, address: endpoint, tls: connection.tls, ...namesIn(naming, options) };
  const client = createClient(clientOptions(endpoint, naming, credentials), naming);
  client.getRpcClientManager().close();

  const links = new Map<string, Link>();
  const linkAt = (address: string): Link => {
    const link = links.get(address) ?? openLink({ place: { ...place, address }, ca, client, onCommand });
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
    const route = await queryRoute(linkAt(endpoint), client, naming, topic);
    const proxies = [...new Set(route.messageQueues.map(linkTo))];
    // One is enough: a broker that is down must not hold up the others.
    const settings = await Promise.any(proxies.map((link) => link.register())).catch(({ errors }: AggregateError) => {
      throw errors[0] ?? new BrokerError('failed', `The broker at ${endpoint} has no queue for the topic ${topic}.`);
    });
    const groupName = group && resourceIn(naming, group.name);
    const clientType = group ? definition.ClientType.SIMPLE_CONSUMER : definition.ClientType.PRODUCER;
    const heartbeat = new service.HeartbeatRequest().setGroup(groupName).setClientType(clientType);
    const farewell = new service.NotifyClientTerminationRequest().setGroup(groupName);
    const timer = setInterval(() => Promise.allSettled(proxies.map((link) => beat(link, heartbeat))), HEARTBEAT_MS);
    return {
      client,
      endpoint,
      place,
      naming,
      route,
      settings,
      linkTo,
      findTopic: (other) => queryRoute(linkAt(endpoint), client, naming, other),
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

/** The client of a session is made for one naming, so this asks with a client and a link of its own. */
async function namingAt(
  endpoint: string,
  { tls, namespace }: Connection,
  { credentials, ca }: BrokerSecrets,
  { topic, group, createClient }: SessionOptions<BaseClient>,
): Promise<Naming> {
  if (!namespace) return NO_NAMESPACE;
  const client = createClient(clientOptions(endpoint, NO_NAMESPACE, credentials), NO_NAMESPACE);
  client.getRpcClientManager().close();
  const place = { endpoint, address: endpoint, tls, topic, group };
  const link = openLink({ place, ca, client });
  try {
    return await chooseNaming(namespace, topic, (naming) => {
      // The link words its errors from this.
      Object.assign(place, namesIn(naming, { topic, group }));
      return queryRoute(link, client, naming, topic);
    });
  } finally {
    link.close();
  }
}

function clientOptions(
  endpoints: string,
  { namespace }: Naming,
  sessionCredentials: BrokerSecrets['credentials'],
): BaseClientOptions {
  return { endpoints, namespace, sessionCredentials, logger: SILENT };
}

function namesIn(naming: Naming, { topic, group }: Names): Names {
  return { topic: nameIn(naming, topic), group: group && { ...group, name: nameIn(naming, group.name) } };
}

async function queryRoute(link: Link, client: BaseClient, naming: Naming, topic: string): Promise<TopicRouteData> {
  const request = new service.QueryRouteRequest()
    .setTopic(resourceIn(naming, topic))
    .setEndpoints(client.getEndpoints().toProtobuf());
  const response = await link.call<Service.QueryRouteResponse>((stub, metadata, ...rest) => {
    if (naming.namespace) metadata.set('x-mq-namespace', naming.namespace);
    return stub.queryRoute(request, metadata, ...rest);
  });
  return new TopicRouteData(response.getMessageQueuesList());
}

async function beat(link: Link, request: Service.HeartbeatRequest): Promise<void> {
  await link.register();
  await link.call((stub, ...rest) => stub.heartbeat(request, ...rest));
}
