import { type GroupOnTopic, pairsBehind, popRetryTopic } from '../../topology/pop-retries.ts';
import { type Filter, filterFor } from '../../topology/subscription.ts';
import { hasProblem } from '../broker-error.ts';
import type { Connection } from '../connection.ts';
import type { GroupSubscription } from '../delivery.ts';
import { isGroupTopic } from '../namespace.ts';

/** A group that would share a subscription's retry topic. A proxy cannot be asked about it without joining it. */
export interface Stranger extends GroupOnTopic {
  /** False if the proxy would not say. */
  topicExists: boolean;
}

/** Leaves out those whose topic is known not to exist. */
export async function findStrangers(
  { namespace }: Connection,
  subscription: GroupSubscription,
  findTopic: (topic: string) => Promise<unknown>,
): Promise<Stranger[]> {
  if (subscription.ordered || namespace || isGroupTopic(subscription.topic)) return [];
  const others = pairsBehind(popRetryTopic(subscription)).filter(({ group }) => group !== subscription.group);
  const found = others.map((pair) =>
    findTopic(pair.topic).then(
      () => [{ ...pair, topicExists: true }],
      (error) => (hasProblem(error, 'no-topic', 'refused') ? [] : [{ ...pair, topicExists: false }]),
    ),
  );
  return (await Promise.all(found)).flat();
}

/**
 * A 5.5 broker writes into each retry whose it is. A proxy hides that property, but a filter can read it. Each group
 * has its own offset in the shared topic, so the stranger still gets what is left out here.
 */
export function withoutStrangers(filter: Filter, strangers: Stranger[]): Filter {
  if (strangers.length === 0) return filter;
  const groups = strangers.map(({ group }) => `'${group}'`);
  const notTheirs = `ORIGIN_GROUP IS NULL OR ORIGIN_GROUP NOT IN (${groups.join(', ')})`;
  if (filter.type === 'tag') return filterFor(filter.expression.split('||'), notTheirs);
  // The line break ends a comment.
  return { type: 'sql', expression: `(${notTheirs}) AND (${filter.expression}\n)` };
}
