import { DEAD_LETTER_READER } from '../../rocketmq/dead-letters.ts';
import type { Topology } from '../../topology/topology.ts';

/** A topic takes only messages of its type. MIXED takes any. */
export type TopicType = 'NORMAL' | 'FIFO' | 'DELAY' | 'TRANSACTION' | 'MIXED';

export interface TopicLayout {
  /** NORMAL unless given. */
  type?: TopicType;
  /** 4 unless given. */
  queues?: number;
}

export interface GroupLayout {
  ordered?: boolean;
  /** Redeliveries before a message goes to `%DLQ%group`: 16 unless given. */
  retries?: number;
}

/** The topics and groups that exist on a broker, by name. */
export interface BrokerLayout {
  topics?: Record<string, TopicLayout>;
  groups?: Record<string, GroupLayout>;
}

/** All that a stage's consumers receive from and publish to. */
export function layoutFor({ groups }: Pick<Topology, 'groups'>): Required<BrokerLayout> {
  const topics = groups.flatMap(({ subscriptions, publishes }) => [
    ...subscriptions.map(({ topic }) => topic),
    ...publishes,
  ]);
  return {
    topics: Object.fromEntries(topics.map((topic) => [topic, { type: 'MIXED' }])),
    groups: {
      ...Object.fromEntries(groups.map(({ group, ordered }) => [group, { ordered: Boolean(ordered) }])),
      [DEAD_LETTER_READER.group]: { retries: DEAD_LETTER_READER.retries },
    },
  };
}
