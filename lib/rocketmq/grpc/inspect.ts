import type { BaseClient } from 'rocketmq-client-nodejs';
import type { Connection } from '../connection.ts';
import type { GroupSubscription } from '../delivery.ts';
import { definition } from './protocol.ts';
import { openConsumerSession } from './receiver.ts';
import { masterQueues } from './route.ts';
import { openProducer } from './sender.ts';
import type { Session } from './session.ts';
import { findStrangers, type Stranger } from './strangers.ts';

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
  strangers: Stranger[];
}

export async function inspectAsConsumer(connection: Connection, subscription: GroupSubscription): Promise<Inspection> {
  // The group's own filter, because the broker keeps one for all of a group's members.
  const session = await openConsumerSession(connection, subscription);
  return inspect(session, 'READ', await findStrangers(connection, subscription, session.findTopic));
}

export async function inspectAsProducer(connection: Connection, topic: string): Promise<Inspection> {
  return inspect(await openProducer(connection, topic), 'WRITE');
}

async function inspect(
  { route, linkTo, close }: Session<BaseClient>,
  need: 'READ' | 'WRITE',
  strangers: Stranger[] = [],
): Promise<Inspection> {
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
    return { type: another ? 'MIXED' : type, queues: queues.length, proxies: await Promise.all(proxies), strangers };
  } finally {
    await close();
  }
}
