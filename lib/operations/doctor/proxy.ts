import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';
import { BrokerError, hasProblem, mqadmin, type Told, told } from '../../rocketmq/broker-error.ts';
import type { Connection } from '../../rocketmq/connection.ts';
import { deadLetterTopic, isDeadLetterReader } from '../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../rocketmq/delivery.ts';
import { type Inspection, inspectAsConsumer, inspectAsProducer } from '../../rocketmq/grpc/inspect.ts';
import { inNamespace } from '../../rocketmq/namespace.ts';
import { type Need, readerOf } from './broker-needs.ts';
import { judgeGroup, judgeTopic } from './broker-rules.ts';
import { type Check, check, distinct } from './check.ts';
import { checkPossibleStrangers } from './retry-topics.ts';
import { checkDeadLetterStart, checkStart, type Starts } from './start.ts';

export type Answer = Told<Inspection>;

/** A broker can take 10 s after its start to register its topics, and a proxy repeats a miss for 20 s, and once more. */
const SETTLE_MS = 35_000;
const ASK_AGAIN_MS = 2_000;

export function ask(
  connection: Connection,
  { topic, subscription }: Pick<Need, 'topic' | 'subscription'>,
): Promise<Answer> {
  return told(subscription ? inspectAsConsumer(connection, subscription) : inspectAsProducer(connection, topic));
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

/** The topics and groups of one cluster, through a proxy that is known to answer. */
export async function checkThroughProxy(
  connection: Connection,
  site: string,
  needs: Need[],
  starts: Starts,
): Promise<Check[]> {
  const { clock } = starts;
  const { namespace } = connection;
  const few = pLimit(8);
  const answered = await Promise.all(
    needs.map(async (need) => ({ ...need, answer: await settled(() => few(ask, connection, need), clock) })),
  );
  const consumed = answered.filter(({ subscription }) => subscription);
  const groups = [...new Set(consumed.flatMap(({ subscription }) => subscription?.group ?? []))];
  const checks = [
    ...answered.flatMap(({ answer, ...need }) => topicChecks(namespace, need, answer)),
    ...answered.flatMap(({ subscription, answer }) =>
      subscription ? groupChecks(namespace, subscription, answer) : [],
    ),
  ];

  // A %DLQ% topic appears only with its first message, so the reader is tried on a topic that exists.
  const sample = consumed.find(({ answer }) => !hasProblem(answer, 'no-topic', 'credentials')) ?? consumed[0];
  if (sample) {
    const reader = readerOf(site, sample.topic);
    checks.push(
      ...groupChecks(namespace, reader, await ask(connection, { topic: sample.topic, subscription: reader })),
    );
    const deadLetters = groups.map((group) => few(checkDeadLetters, connection, site, group, starts));
    checks.push(...(await Promise.all(deadLetters)).flat());
  }
  // With name servers, the bridge sets the starts, and the brokers tell which groups they have.
  if (connection.nameServers.length === 0) {
    for (const { subscription, answer } of answered) {
      if (!subscription || answer instanceof BrokerError) continue;
      checks.push(...checkPossibleStrangers(subscription, answer.strangers));
      checks.push(...(await checkStart(namespace, subscription, starts)));
    }
  }
  return distinct(checks);
}

function topicChecks(namespace: string, need: Need, answer: Answer): Check[] {
  const { use, subscription, type } = need;
  const topic = inNamespace(namespace, need.topic);
  const subject = `topic ${topic}`;
  if (!(answer instanceof BrokerError)) return [judgeTopic(topic, use, answer)];
  if (answer.problem === 'no-topic') {
    const detail =
      `It has had no route for ${SETTLE_MS / 1_000} s. If "mqadmin clusterList -n NAMESRV" lacks a broker, start that. ` +
      `Otherwise the topic does not exist.${namespace ? ` If you mean ${need.topic} itself, remove namespace from the site.` : ''}`;
    return [check('problem', subject, detail, mqadmin.createTopic(topic, type))];
  }
  // A consumer's other failures are told under its group.
  return subscription ? [] : [check('problem', subject, answer.message)];
}

function groupChecks(namespace: string, subscription: GroupSubscription, answer: Answer): Check[] {
  const { ordered } = subscription;
  const group = inNamespace(namespace, subscription.group);
  if (!(answer instanceof BrokerError)) return judgeGroup({ ...subscription, group }, answer);
  const subject = `group ${group}`;
  const create = mqadmin.createGroup(group, ordered);
  if (answer.problem === 'no-topic') {
    return [check('unchecked', subject, 'The broker tells of it only once its topic exists. If it is new:', create)];
  }
  if (answer.problem !== 'no-group') return [check('problem', subject, answer.message)];
  const purpose = isDeadLetterReader(group) ? " The bridge reads the broker's dead letters as this group." : '';
  return [check('problem', subject, `It does not exist.${purpose}`, create)];
}

async function checkDeadLetters(connection: Connection, site: string, group: string, starts: Starts): Promise<Check[]> {
  const { namespace, nameServers } = connection;
  const subscription = readerOf(site, deadLetterTopic(group));
  const topic = inNamespace(namespace, subscription.topic);
  const answer = await ask(connection, { topic: subscription.topic, subscription });
  if (!(answer instanceof BrokerError)) {
    const start = nameServers.length === 0 ? await checkDeadLetterStart(namespace, site, group, starts) : [];
    return [judgeTopic(topic, 'consumed', answer), ...start];
  }
  // No dead letter so far, or a missing reader, which has a check of its own.
  if (answer.problem === 'no-topic' || answer.problem === 'no-group') return [];
  return [check('warning', `topic ${topic}`, `Its messages would not become tickets. ${answer.message}`)];
}
