import { mqadmin } from '../../rocketmq/broker-error.ts';
import { DEAD_LETTER_READER, isDeadLetterReader } from '../../rocketmq/dead-letters.ts';
import type { GroupSubscription } from '../../rocketmq/delivery.ts';
import type { Inspection } from '../../rocketmq/grpc/inspect.ts';
import { type Check, check } from './check.ts';

export type TopicUse = 'consumed' | 'published' | 'transactional';

const USUAL_RETRIES = 16;

/** Here and below, names are as the broker has them, with their namespace. */
export function judgeTopic(topic: string, use: TopicUse, { type, queues }: Inspection): Check {
  const subject = `topic ${topic}`;
  // Without -r and -w, updateTopic also resets the number of queues, which moves keys between them.
  const retype = (wanted: string): string => `${mqadmin.createTopic(topic, wanted)} -r ${queues} -w ${queues}`;
  if (queues === 0) {
    const detail = `No master lets it be ${use === 'consumed' ? 'read' : 'written'}. Start the master, or open the topic.`;
    return check('problem', subject, detail, mqadmin.allowReading(topic));
  }
  if (use === 'transactional' && type !== 'TRANSACTION' && type !== 'MIXED') {
    const detail = `It is ${type}, so it refuses transactional messages. Another type refuses what it takes today.`;
    return check('problem', subject, detail, retype('TRANSACTION'));
  }
  if (use === 'published' && (type === 'TRANSACTION' || type === 'UNSPECIFIED')) {
    const detail = `It is ${type}, so it refuses what the outbox sends. Another type refuses what it takes today.`;
    return check('problem', subject, detail, retype('NORMAL'));
  }
  return check('ok', subject, `${use}, ${type}`);
}

export function judgeGroup({ group, ordered }: GroupSubscription, { type, proxies }: Inspection): Check[] {
  const subject = `group ${group}`;
  const fix = mqadmin.createGroup(group, ordered);
  const reader = isDeadLetterReader(group);
  const retryFix = reader ? fix : `${fix} -r ${USUAL_RETRIES}`;

  const faults = proxies.flatMap(({ address, orderly, deliveries }) => {
    const found: Check[] = [];
    const add = (status: Check['status'], detail: string, command: string): void =>
      void found.push(check(status, subject, `At ${address}, ${detail}`, command));
    if (ordered && !orderly) add('problem', 'it is not orderly, so the bridge refuses its ordered consumer.', fix);
    if (!ordered && orderly) {
      add('warning', 'it is orderly for no need, so each queue moves one batch at a time.', `${fix} -o false`);
    }
    const retries = deliveries - 1;
    if (deliveries <= 0) {
      add('problem', 'its retry limit overflows, so the broker dead-letters every message.', retryFix);
    } else if (reader && retries < DEAD_LETTER_READER.retries) {
      add('problem', `it has ${retries} retries, too few to be given dead letters.`, retryFix);
    } else if (retries < USUAL_RETRIES) {
      add('warning', `it has ${retries} retries, so a short outage of SQS can dead-letter messages.`, retryFix);
    }
    return found;
  });
  if (type === 'FIFO' && !ordered && !reader) {
    const detail = 'It reads a FIFO topic in no order. If order matters, set ordered: true in its consumer.';
    faults.push(check('warning', subject, detail));
  }
  if (faults.length > 0) return faults;
  const retries = Math.min(...proxies.map(({ deliveries }) => deliveries)) - 1;
  return [check('ok', subject, `${ordered ? 'orderly' : 'concurrent'}, ${retries} retries`)];
}
