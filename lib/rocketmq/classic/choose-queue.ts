import { randomInt } from 'node:crypto';
import { digest } from '../../core/digest.ts';
import type { BrokerQueues, KeptQueues } from '../../core/outgoing-message.ts';
import { QueueUnavailable } from '../sending.ts';
import type { RouteBroker } from './route.ts';

export interface Target {
  broker: string;
  address: string;
  queue: number;
}

type Queue = Omit<Target, 'address'>;

/** Those of a master that is down count, and so do those that are closed to writes for now. */
export function queuesIn(route: RouteBroker[]): BrokerQueues[] {
  return route.map(({ name, readQueues, writeQueues }) => ({ broker: name, queues: writeQueues || readQueues }));
}

/** One queue of each master that takes writes, in random order. */
export function anyQueues(route: RouteBroker[]): Target[] {
  const targets: Target[] = [];
  for (const { name, master, writeQueues } of route) {
    if (!master || writeQueues === 0) continue;
    targets.splice(randomInt(targets.length + 1), 0, { broker: name, address: master, queue: randomInt(writeQueues) });
  }
  return targets;
}

/**
 * A group's queue depends on the kept queues, and not on the route, from which a broker vanishes while it is down. In
 * any other queue, a message could overtake those that wait there. So the group waits, and moves only once its queue
 * can no longer be read either.
 */
export function queueOfGroup(topic: string, group: string, kept: KeptQueues, route: RouteBroker[]): Target {
  const listed = ({ broker }: Queue): RouteBroker | undefined => route.find(({ name }) => name === broker);
  const remains = (one: Queue): boolean => {
    const { readQueues = 0, writeQueues = 0 } = listed(one) ?? {};
    // With no queues at all, the broker is missing, or its permissions are off for a while.
    return readQueues === 0 || one.queue < Math.max(readQueues, writeQueues);
  };
  const all = kept.brokers.flatMap(({ broker, queues }) =>
    Array.from({ length: queues }, (_, queue): Queue => ({ broker, queue })),
  );
  const first = all[Math.abs(javaHash(group) % all.length)] as Queue;
  // Queue 0 always remains.
  const chosen = remains(first) ? first : highestRanked(group, all.filter(remains));
  const { master, writeQueues = 0 } = listed(chosen) ?? {};
  if (master && chosen.queue < writeQueues) return { ...chosen, address: master };
  throw new QueueUnavailable(
    `The message group ${JSON.stringify(group)} of the topic ${topic} keeps to queue ${chosen.queue} of ` +
      `${chosen.broker}, ${master ? 'which is closed to writes' : 'whose master is down'}. Another queue would break ` +
      `its order. If that is for good, ${kept.howToReset}`,
  );
}

/** `String.hashCode`, so that a group shares its queue with a Java producer's `SelectMessageQueueByHash`. */
function javaHash(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return hash;
}

/** The choice stays the same when other queues are taken away. */
function highestRanked(group: string, queues: Queue[]): Queue {
  const rank = ({ broker, queue }: Queue): string => digest(group, broker, queue);
  return queues.reduce((best, next) => (rank(next) > rank(best) ? next : best));
}
