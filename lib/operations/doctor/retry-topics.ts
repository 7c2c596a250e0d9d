import type { Stranger } from '../../rocketmq/grpc/strangers.ts';
import { type GroupOnTopic, popRetryTopic } from '../../topology/pop-retries.ts';
import { type Check, check } from './check.ts';

export const SEPARATE_RETRY_TOPICS = 'enableRetryTopicV2=true';

/** With gRPC alone, only the stranger's topic can be looked for. */
export function checkPossibleStrangers(ours: GroupOnTopic, strangers: Stranger[]): Check[] {
  return strangers
    .filter(({ topicExists }) => topicExists)
    .map(({ group, topic }) => {
      const detail =
        `If a group ${group} receives ${topic} over gRPC, it shares this topic with ${ours.group} on ${ours.topic}, ` +
        'and each can get the retries of the other. A proxy does not tell whether there is such a group; nameServers would.';
      return check('unchecked', `topic ${popRetryTopic(ours)}`, detail, SEPARATE_RETRY_TOPICS);
    });
}
