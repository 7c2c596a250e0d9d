import { DEAD_LETTER_READER, deadLetterTopic } from '../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../rocketmq/delivery.ts';
import type { GroupTopology, QueueTopology } from '../../topology/group-topology.ts';
import type { Topology } from '../../topology/topology.ts';

/** One stream of messages, from a topic at a site to an SQS queue. */
export interface Pump {
  group: GroupTopology;
  source: GroupSubscription;
  queue: QueueTopology;
  /** It reads the group's `%DLQ%` topic, which exists only once the broker has given up on a message. */
  deadLetters: boolean;
  /** How many to keep in flight. */
  receives: number;
}

/** The pumps of one shard, or without one all of them. Subscriptions are dealt out in turn. */
export function planPumps({ groups, draining, bridge }: Topology, shard?: number): Pump[] {
  return groups
    .filter(({ group }) => !draining.includes(group))
    .flatMap((group) => group.subscriptions.map((subscription) => ({ group, subscription })))
    .filter((_, index) => shard === undefined || index % bridge.shards === shard)
    .flatMap(({ group, subscription }) => {
      const source = { ...subscription, group: group.group, ordered: Boolean(group.ordered) };
      const pump = { group, source, queue: group.queue, deadLetters: false, receives: bridge.receives };
      const firstAtSite = group.subscriptions.find(({ site }) => site === source.site) === subscription;
      return firstAtSite ? [pump, deadLetterPump(group, source.site)] : [pump];
    });
}

function deadLetterPump(group: GroupTopology, site: string): Pump {
  const source: GroupSubscription = {
    site,
    topic: deadLetterTopic(group.group),
    filter: { type: 'tag', expression: '*' },
    group: DEAD_LETTER_READER.group,
    ordered: false,
  };
  return { group, source, queue: group.deadLetterQueue, deadLetters: true, receives: 1 };
}
