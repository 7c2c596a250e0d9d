import { BrokerError, hasProblem, mqadmin, told } from '../../../rocketmq/broker-error.ts';
import { VERSION } from '../../../rocketmq/classic/codes.ts';
import { DEAD_LETTER_READER, deadLetterTopic } from '../../../rocketmq/dead-letters.ts';
import { inNamespace } from '../../../rocketmq/namespace.ts';
import type { Need } from '../broker-needs.ts';
import { type Check, check } from '../check.ts';
import { judgeRefusal, mastersIn, namesOf, type Survey } from './survey.ts';

/** Whether a group may read it is told under the group. */
export async function checkTopic(survey: Survey, need: Need): Promise<Check[]> {
  const { cluster, masters } = survey;
  const topic = inNamespace(cluster.namespace, need.topic);
  const subject = `topic ${topic}`;
  const route = await survey.route(need.topic);
  if (hasProblem(route, 'no-topic')) {
    const typed = masters.length > 0 && masters.every(({ release }) => release >= VERSION['5.0.0']);
    const detail =
      'No name server has a route to it. If "mqadmin clusterList -n NAMESRV" lacks a broker, start that. Otherwise the topic does not exist.';
    return [check('problem', subject, detail, mqadmin.createTopic(topic, typed ? need.type : undefined))];
  }
  if (route instanceof BrokerError) return [check('unchecked', subject, route.message)];

  const consumed = need.use === 'consumed';
  const open = route.filter((broker) => (consumed ? broker.readQueues : broker.writeQueues) > 0);
  const stranded = route.filter(({ readQueues, writeQueues }) => readQueues < writeQueues);
  if (open.length === 0) {
    const detail = `No broker lets it be ${consumed ? 'read' : 'written'}. Check brokerPermission too.`;
    return [check('problem', subject, detail, mqadmin.allowReading(topic))];
  }
  if (consumed && stranded.length > 0) {
    const detail = `On ${namesOf(stranded)}, it has queues that are written and cannot be read. Set its perm to 6, and as many read queues as write queues.`;
    return [check('problem', subject, detail)];
  }
  if (!consumed) {
    const writable = mastersIn(survey, open);
    if (writable.length === 0) return [check('unchecked', subject, 'None of its masters could be asked.')];
    const answers = await Promise.all(writable.map(({ inspector }) => told(inspector.checkWriting(need.topic))));
    const refusals = answers.filter((answer) => answer instanceof BrokerError);
    if (refusals.length > 0) return refusals.map((refusal) => judgeRefusal(subject, refusal));
  }
  const queues = open.reduce((sum, broker) => sum + (consumed ? broker.readQueues : broker.writeQueues), 0);
  return [check('ok', subject, `${need.use}, ${queues} ${queues === 1 ? 'queue' : 'queues'} on ${namesOf(open)}`)];
}

/** The topic appears with its first message, but the right to read it can be checked before. */
export async function checkDeadLetters(survey: Survey, group: string): Promise<Check[]> {
  const name = deadLetterTopic(group);
  const topic = inNamespace(survey.cluster.namespace, name);
  const subject = `topic ${topic}`;
  const lost = 'Its messages would not become tickets.';
  const route = await survey.route(name);
  const [master] = [...mastersIn(survey, route), ...survey.masters];
  const refusal = master && (await told(master.inspector.checkReading(DEAD_LETTER_READER.group, name)));
  const checks = refusal ? [judgeRefusal(subject, refusal)] : [];
  if (hasProblem(refusal, 'credentials')) return [check('warning', subject, `${lost} ${refusal.message}`)];
  if (route instanceof BrokerError) return checks;
  const closed = route.filter(({ readQueues }) => readQueues === 0);
  if (closed.length > 0) {
    const detail = `${lost} It is write-only on ${namesOf(closed)}, which is how RocketMQ 4.8 creates it.`;
    checks.push(check('warning', subject, detail, mqadmin.allowReading(topic)));
  }
  return checks.length > 0 ? checks : [check('ok', subject, 'can be read')];
}
