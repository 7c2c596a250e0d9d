import { BrokerError, told } from '../../../rocketmq/broker-error.ts';
import { VERSION } from '../../../rocketmq/classic/codes.ts';
import { queueReader } from '../../../rocketmq/classic/reader.ts';
import { retryTopic } from '../../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../../rocketmq/delivery.ts';
import { inNamespace } from '../../../rocketmq/namespace.ts';
import { type GroupOnTopic, pairsBehind, popRetryTopic, popRetryTopicV2 } from '../../../topology/pop-retries.ts';
import { type Check, check } from '../check.ts';
import { SEPARATE_RETRY_TOPICS } from '../retry-topics.ts';
import { type Master, mastersIn, type Survey, settingOf, untold } from './survey.ts';

function onBroker({ cluster: { namespace } }: Survey, { group, topic }: GroupOnTopic): GroupOnTopic {
  return { group: inNamespace(namespace, group), topic: inNamespace(namespace, topic) };
}

/** What a gRPC consumer of the group left unacknowledged. The classic protocol reads none of it. */
export async function checkLeftovers(survey: Survey, subscription: GroupSubscription): Promise<Check[]> {
  const ours = onBroker(survey, subscription);
  const checks = [popRetryTopic(ours), popRetryTopicV2(ours)].map(async (topic) => {
    const subject = `topic ${topic}`;
    const left = await told(unreadIn(survey, { ...subscription, topic }));
    if (left instanceof BrokerError) {
      return [check('unchecked', subject, untold('how many retries from gRPC are left in it', left))];
    }
    if (left === 0) return [];
    const detail =
      `It holds ${left} of the group's retries from when it was received over gRPC, and the classic protocol does not ` +
      'read them. Give the site its endpoints back until they are gone.';
    return [check('problem', subject, detail)];
  });
  return (await Promise.all(checks)).flat();
}

async function unreadIn(survey: Survey, source: GroupSubscription): Promise<number> {
  const reader = queueReader(survey.cluster, source);
  let unread = 0;
  for (const { name, address, release, inspector, readQueues } of mastersIn(survey, await survey.route(source.topic))) {
    // 4.x has no pop, so there the topic is another group's.
    if (release < VERSION['5.0.0']) continue;
    for (let queue = 0; queue < readQueues; queue++) {
      const committed = await reader.at(name, address).committed(queue);
      if (committed === undefined) continue;
      const { min, max } = await inspector.bounds(source.topic, queue);
      unread += Math.max(max - Math.max(min, committed), 0);
    }
  }
  return unread;
}

/** Groups on the broker that may write to the retry topic which this subscription reads, and read it too. */
export async function checkStrangers(survey: Survey, subscription: GroupSubscription): Promise<Check[]> {
  if (survey.proxied && subscription.ordered) return [];
  const ours = onBroker(survey, subscription);
  const shared = survey.proxied ? popRetryTopic(ours) : retryTopic(ours.group);
  const masters = mastersIn(survey, await survey.route(subscription.topic)).filter(
    ({ release }) => release >= VERSION['5.0.0'],
  );
  const has = ({ groups }: Master, group: string): boolean => !(groups instanceof BrokerError) && groups.has(group);
  const joinsNames = (master: Master): boolean => settingOf(master, 'enableRetryTopicV2') !== 'true';
  const warn = (stranger: string, fix?: string): Check => {
    const detail = `It is the retry topic of ${ours.group} and of ${stranger}, so each can get the other's messages. Rename one group${fix ? ', or set:' : '.'}`;
    return check('warning', `topic ${shared}`, detail, fix);
  };

  const checks: Check[] = [];
  for (const { group, topic } of pairsBehind(shared)) {
    if (group === ours.group || !masters.some((master) => joinsNames(master) && has(master, group))) continue;
    if ((await survey.route(topic)) instanceof BrokerError) continue;
    checks.push(warn(`${group}, if that receives ${topic} over gRPC`, SEPARATE_RETRY_TOPICS));
  }
  const classic = `${ours.group}_${ours.topic}`;
  const readsIt = (master: Master): boolean =>
    joinsNames(master) || settingOf(master, 'retrieveMessageFromPopRetryTopicV1') !== 'false';
  if (survey.proxied && masters.some((master) => readsIt(master) && has(master, classic))) {
    checks.push(warn(`${classic}, if that has classic consumers`));
  }
  return checks;
}
