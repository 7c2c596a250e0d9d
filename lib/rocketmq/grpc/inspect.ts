import { type BaseClient, Producer } from 'rocketmq-client-nodejs';
import type { Connection } from '../connection.ts';
import type { GroupSubscription } from '../delivery.ts';
import { definition } from './protocol.ts';
import { openConsumerSession } from './receiver.ts';
import { masterQueues } from './route.ts';
import { openSession, type Session } from './session.ts';

const { MessageType } = definition;
const TYPES = ['NORMAL', 'FIFO', 'DELAY', 'TRANSACTION'] as const;

/** What a proxy tells a client that has registered, and neither receives nor sends. */
export interface Inspection {
  /** MIXED takes every kind of message. */
  type: (typeof TYPES)[number] | 'MIXED' | 'UNSPECIFIED';
  /** On the first master that lets this client read, or write. 0 if none does. */
  queues: number;
  /** One for each address in the route, since every broker has its own copy of a group's settings. */
  proxies: { address: string; orderly: boolean; deliveries: number }[];
}

export async function inspectAsConsumer(connection: Connection, subscription: GroupSubscription): Promise<Inspection> {
  // The group's own filter, because the broker keeps one for all of a group's members.
  return inspect(await openConsumerSession(connection, subscription), 'READ');
}

export async function inspectAsProducer(connection: Connection, topic: string): Promise<Inspection> {
  const session = await openSession(connection, {
    topic,
    createClient: (options) => new Producer({ ...options, topic }),
  });
  return inspect(session, 'WRITE');
}

async function inspect({ route, linkTo, close }: Session<BaseClient>, need: 'READ' | 'WRITE'): Promise<Inspection> {
  try {
    const proxies = [...new Set(route.messageQueues.map(linkTo))].map(async (link) => {
      const settings = await link.register();
      return {
        address: link.place.address,
        orderly: settings.getSubscription()?.getFifo() ?? false,
        deliveries: settings.getBackoffPolicy()?.getMaxAttempts() ?? 0,
      };
    });
    const [master] = masterQueues(route, need).values();
    const queues = route.messageQueues.filter(
      ({ broker }) => broker.name === master?.broker.name && broker.id === master.broker.id,
    );
    const accepted = route.messageQueues[0]?.acceptMessageTypesList ?? [];
    const [type = 'UNSPECIFIED', another] = TYPES.filter((name) => accepted.includes(MessageType[name]));
    return { type: another ? 'MIXED' : type, queues: queues.length, proxies: await Promise.all(proxies) };
  } finally {
    await close();
  }
}
