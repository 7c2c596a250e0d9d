import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';
import { BrokerError, hasProblem, mqadmin } from '../../rocketmq/broker-error.ts';
import type { Connection } from '../../rocketmq/connection.ts';
import { DEAD_LETTER_READER, deadLetterTopic } from '../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../rocketmq/delivery.ts';
import { type Inspection, inspectAsConsumer, inspectAsProducer } from '../../rocketmq/grpc/inspect.ts';
import { type Need, readerOf } from './broker-needs.ts';
import { judgeGroup, judgeTopic } from './broker-rules.ts';
import { type Check, check, distinct } from './check.ts';

export type Answer = Inspection | BrokerError;

/** A broker can take 10 s after its start to register its topics, and a proxy repeats a miss for 20 s, and once more. */
const SETTLE_MS = 35_000;
const ASK_AGAIN_MS = 2_000;

export function ask(
  connection: Connection,
  { topic, subscription }: Omit<Need, 'use' | 'createTopic'>,
): Promise<Answer> {
  const inspection = subscription ? inspectAsConsumer(connection, subscription) : inspectAsProducer(connection, topic);
  return inspection.catch((error) => {
    if (error instanceof BrokerError) return error;
    throw error;
  });
}

/** Asks until the proxy knows the topic, or a broker's start can no longer be why it does not. */
async function settled(askOnce: () => Promise<Answer>, clock: Clock): Promise<Answer> {
  const isUnknown = (answer: Answer): boolean =>
    answer instanceof BrokerError ? answer.problem === 'no-topic' : answer.type === 'UNSPECIFIED';
  let answer = await askOnce();
  for (let waited = 0; waited < SETTLE_MS && isUnknown(answer); waited += ASK_AGAIN_MS) {
    await clock.sleep(ASK_AGAIN_MS);
    answer = await askOnce();
  }
  return answer;
}

/** The topics and groups of one cluster, through a connection that is known to answer. */
export async function checkCluster(
  connection: Connection,
  site: string,
  needs: Need[],
  clock: Clock,
): Promise<Check[]> {
  const few = pLimit(8);
  const answered = await Promise.all(
    needs.map(async (need) => ({ ...need, answer: await settled(() => few(ask, connection, need), clock) })),
  );
  const consumed = answered.filter(({ subscription }) => subscription);
  const groups = [...new Set(consumed.flatMap(({ subscription }) => subscription?.group ?? []))];
  const checks = [
    ...answered.flatMap(({ answer, ...need }) => topicChecks(need, answer)),
    ...answered.flatMap(({ subscription, answer }) => (subscription ? groupChecks(subscription, answer) : [])),
  ];

  // A %DLQ% topic appears only with its first message, so the reader is tried on a topic that exists.
  const sample = consumed.find(({ answer }) => !hasProblem(answer, 'no-topic', 'credentials')) ?? consumed[0];
  if (sample) {
    const reader = readerOf(site, sample.topic);
    checks.push(...groupChecks(reader, await ask(connection, { topic: sample.topic, subscription: reader })));
    const deadLetters = await Promise.all(groups.map((group) => few(checkDeadLetters, connection, site, group)));
    checks.push(...deadLetters.flat());
  }
  return distinct(checks);
}

function topicChecks({ topic, use, subscription, createTopic }: Need, answer: Answer): Check[] {
  const subject = `topic ${topic}`;
  if (!(answer instanceof BrokerError)) return [judgeTopic(topic, use, answer)];
  if (answer.problem === 'no-topic') {
    const detail =
      `It has had no route for ${SETTLE_MS / 1_000} s. If "mqadmin clusterList -n NAMESRV" lacks a broker, start that. ` +
      'Otherwise the topic does not exist.';
    return [check('problem', subject, detail, createTopic)];
  }
  // A consumer's other failures are told under its group.
  return subscription ? [] : [check('problem', subject, answer.message)];
}

function groupChecks(subscription: GroupSubscription, answer: Answer): Check[] {
  if (!(answer instanceof BrokerError)) return judgeGroup(subscription, answer);
  const { group, ordered } = subscription;
  const subject = `group ${group}`;
  const create = mqadmin.createGroup(group, ordered);
  if (answer.problem === 'no-topic') {
    return [check('unchecked', subject, 'The broker tells of it only once its topic exists. If it is new:', create)];
  }
  if (answer.problem !== 'no-group') return [check('problem', subject, answer.message)];
  const purpose =
    group === DEAD_LETTER_READER.group ? " The bridge reads the broker's dead letters as this group." : '';
  return [check('problem', subject, `It does not exist.${purpose}`, create)];
}

async function checkDeadLetters(connection: Connection, site: string, group: string): Promise<Check[]> {
  const topic = deadLetterTopic(group);
  const answer = await ask(connection, { topic, subscription: readerOf(site, topic) });
  if (!(answer instanceof BrokerError)) return [judgeTopic(topic, 'consumed', answer)];
  // No dead letter so far, or a missing reader, which has a check of its own.
  if (answer.problem === 'no-topic' || answer.problem === 'no-group') return [];
  return [check('warning', `topic ${topic}`, `Its messages would not become tickets. ${answer.message}`)];
}
