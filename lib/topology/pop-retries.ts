import { InputError } from '../core/errors.ts';
import type { GroupTopology } from './group-topology.ts';
import type { BrokerSettings } from './settings.ts';

export interface GroupOnTopic {
  group: string;
  topic: string;
}

/**
 * Where a broker keeps what an unordered gRPC consumer has not acknowledged. Names may hold `_` too, so the group
 * `points` on `paid_v1` and the group `points_paid` on `v1` share one such topic, and each gets the other's messages.
 */
export const popRetryTopic = ({ group, topic }: GroupOnTopic): string => `%RETRY%${group}_${topic}`;

/** The same with `enableRetryTopicV2=true`. No name may hold its `+`. */
export const popRetryTopicV2 = ({ group, topic }: GroupOnTopic): string => `%RETRY%${group}+${topic}`;

/** Every pair whose pop retry topic this would be. */
export function pairsBehind(retryTopic: string): GroupOnTopic[] {
  const parts = retryTopic.replace(/^%RETRY%/, '').split('_');
  return parts
    .map((_, at) => ({ group: parts.slice(0, at).join('_'), topic: parts.slice(at).join('_') }))
    .filter(({ group, topic }) => group && topic);
}

export function refuseSharedRetryTopics(groups: GroupTopology[], brokers: Record<string, BrokerSettings>): void {
  const owners = new Map<string, GroupOnTopic & { file: string }>();
  for (const { group, file, subscriptions } of groups.filter(({ ordered }) => !ordered)) {
    for (const { site, topic } of subscriptions) {
      // A namespace goes before the topic's name too, and so marks where that begins.
      if (!brokers[site]?.endpoints || brokers[site].namespace) continue;
      const retries = popRetryTopic({ group, topic });
      const other = owners.get(`${site} ${retries}`);
      if (other) {
        throw new InputError(
          `${file}: the group "${group}" on ${topic} and the group "${other.group}" on ${other.topic} (${other.file}) ` +
            `share the broker's retry topic ${retries}, so each would get the other's messages. Rename one group.`,
        );
      }
      owners.set(`${site} ${retries}`, { group, topic, file });
    }
  }
}
