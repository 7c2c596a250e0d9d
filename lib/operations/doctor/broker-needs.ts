import { DEAD_LETTER_READER } from '../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../rocketmq/delivery.ts';
import type { Topology } from '../../topology/topology.ts';
import type { TopicUse } from './broker-rules.ts';

/** A topic that must exist at a site, and the group that reads it, if one does. */
export interface Need {
  topic: string;
  use: TopicUse;
  subscription?: GroupSubscription;
  /** What to create it as, on 5.x. */
  type: 'NORMAL' | 'TRANSACTION';
}

export function needsAt({ brokers, groups, transactionalTopics }: Topology, site: string): Need[] {
  const need = (topic: string, use: TopicUse, subscription?: GroupSubscription): Need => {
    const type = transactionalTopics.includes(topic) ? 'TRANSACTION' : 'NORMAL';
    return { topic, use, subscription, type };
  };
  const consumed = groups.flatMap(({ group, ordered, subscriptions }) =>
    subscriptions
      .filter((subscription) => subscription.site === site)
      .map((subscription) =>
        need(subscription.topic, 'consumed', { ...subscription, group, ordered: Boolean(ordered) }),
      ),
  );
  // Only the first site is published to.
  if (site !== Object.keys(brokers)[0]) return consumed;
  return [
    ...consumed,
    ...[...new Set(groups.flatMap(({ publishes }) => publishes))].map((topic) => need(topic, 'published')),
    ...transactionalTopics.map((topic) => need(topic, 'transactional')),
  ];
}

export function readerOf(site: string, topic: string): GroupSubscription {
  return { site, topic, filter: { type: 'tag', expression: '*' }, group: DEAD_LETTER_READER.group, ordered: false };
}
