import type { Log } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import type { EncodedMessage } from '../../core/outgoing-message.ts';
import { hasProblem } from '../../rocketmq/broker-error.ts';
import { type Connection, connectionTo } from '../../rocketmq/connection.ts';
import type { Sender } from '../../rocketmq/sender.ts';
import { QueueUnavailable } from '../../rocketmq/sending.ts';
import type { RowSummary } from '../../store/outbox/outbox-row.ts';
import type { Topology } from '../../topology/topology.ts';

export type OpenSender = (connection: Connection, topic: string) => Promise<Sender>;

/** `no-topic` is for a broker that was seen to be up. Wrong credentials are an `outage`, since no message is at fault. */
export type SendResult = ({ messageId: string } | { failure: 'refused' | 'no-topic' | 'outage'; error: unknown }) & {
  /** The broker that took the message, or whose error may be about it. */
  broker?: string;
};

/** One invocation's connections. None outlives it, since the proxy forgets a client that is frozen. */
export interface RelaySenders {
  siteOf(row: RowSummary): string;
  send(site: string, message: EncodedMessage, identity: string): Promise<SendResult>;
  /** Whether one of the row's topics was given up on for this invocation. */
  isDown(row: RowSummary): boolean;
  close(): Promise<void>;
}

interface Route {
  sender: Promise<Sender>;
  failuresInARow: number;
  down?: true;
  hasWaitingGroup?: true;
  brokerIsUp?: Promise<boolean>;
}

/** More than run at once, so that a few old rows that always fail do not keep a scheduled run from the rest. */
const FAILURES_UNTIL_DOWN = 50;
const WITNESSES = 3;

export function openRelaySenders(topology: Topology, platform: Platform, log: Log, open: OpenSender): RelaySenders {
  const routes = new Map<string, Route>();
  const siteOf: RelaySenders['siteOf'] = ({ site }) => site ?? Object.keys(topology.brokers)[0] ?? '';

  async function connect(site: string, topic: string): Promise<Sender> {
    const broker = topology.brokers[site];
    if (!broker) throw new Error(`This stage no longer has the broker "${site}". Add it to the settings again.`);
    return open(connectionTo(broker, platform.readSecret), topic);
  }

  /** A proxy that has a route to another of the stage's topics has a broker behind it. */
  async function hasOtherTopic(site: string, missing: string): Promise<boolean> {
    const subscribed = topology.groups.flatMap(({ subscriptions }) => subscriptions);
    const topics = new Set(subscribed.flatMap((other) => (other.site === site ? [other.topic] : [])));
    topics.delete(missing);
    const looks = [...topics].slice(0, WITNESSES).map(async (topic) => (await connect(site, topic)).close());
    // A user that may only read a topic is given its route, and is then refused as its producer.
    return (await Promise.allSettled(looks)).some(
      (look) => look.status === 'fulfilled' || hasProblem(look.reason, 'credentials'),
    );
  }

  async function failed(site: string, topic: string, route: Route, error: unknown): Promise<SendResult> {
    const neverOpened = await route.sender.then(
      () => false,
      () => true,
    );
    if (hasProblem(error, 'refused') && !neverOpened) return { failure: 'refused', error };
    // A proxy says the same of every topic while its broker is down.
    if (hasProblem(error, 'no-topic')) {
      route.brokerIsUp ??= hasOtherTopic(site, topic);
      if (await route.brokerIsUp) return { failure: 'no-topic', error };
    }
    if (route.failuresInARow === 0 && !route.hasWaitingGroup)
      log.warn('The broker did not take a message. It stays in the outbox', { site, topic, error });
    // However many groups wait for one master, the others' messages must get their turn.
    if (error instanceof QueueUnavailable) route.hasWaitingGroup = true;
    else route.failuresInARow++;
    if (neverOpened || route.failuresInARow >= FAILURES_UNTIL_DOWN) route.down = true;
    return { failure: 'outage', error };
  }

  return {
    siteOf,
    isDown: (row) => row.topics.some((topic) => routes.get(`${siteOf(row)}/${topic}`)?.down),

    async send(site, message, identity) {
      const name = `${site}/${message.topic}`;
      const route = routes.get(name) ?? { sender: connect(site, message.topic), failuresInARow: 0 };
      routes.set(name, route);
      let broker: string | undefined;
      try {
        const { messageId } = await (await route.sender).send({ ...message, identity }, (tried) => {
          broker = tried;
        });
        route.failuresInARow = 0;
        return { messageId, broker };
      } catch (error) {
        const result = await failed(site, message.topic, route, error);
        return hasProblem(error, 'credentials') ? result : { ...result, broker };
      }
    },

    async close() {
      await Promise.allSettled([...routes.values()].map(async ({ sender }) => (await sender).close()));
    },
  };
}
