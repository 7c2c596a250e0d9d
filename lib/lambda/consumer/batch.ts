import type { SQSRecord } from 'aws-lambda';
import { SECOND_MS } from '../../core/duration.ts';
import type { Delivery } from '../../core/job.ts';
import { receiveBackoff } from '../../core/retry-levels.ts';
import { decodeOrTicket } from '../../store/decode-or-ticket.ts';
import { deliverMessage } from './deliver-message.ts';
import { deliverNudge } from './deliver-nudge.ts';
import type { Suspect } from './hold.ts';
import type { Invocation } from './invocation.ts';
import type { Disposition } from './process-job.ts';
import { type Batch, receiveCountOf, secure } from './settle.ts';

/** Records that must run one after another: those of one FIFO group, or else a single one. */
interface Sequence {
  records: SQSRecord[];
  /** Set while its first message waits to run in less company. */
  suspect?: Suspect;
}

/** SQS's clock and ours differ. */
const CLOCK_SKEW_MS = 5 * SECOND_MS;

/** Runs the sequences side by side. Then those that may have crashed the function run in waves, the likeliest last. */
export async function processBatch(batch: Batch): Promise<void> {
  const { invocation, records, settled } = batch;
  const { deadline, stores, group } = invocation;
  const sequences = new Map<string, Sequence>();
  for (const record of records) {
    const name = (group.ordered && record.attributes.MessageGroupId) || record.messageId;
    sequences.set(name, { records: [...(sequences.get(name)?.records ?? []), record] });
  }
  const run = (wave: Sequence[], suspects: boolean): Promise<unknown> => {
    invocation.crowd = { size: wave.length, suspects };
    return Promise.all(wave.map((sequence) => invocation.gathering.expect(runSequence(batch, sequence))));
  };
  const all = [...sequences.values()];
  deadline.begin();
  await run(all, false);

  for (let wave = nextWave(all); wave.length > 0; wave = nextWave(all)) {
    if (invocation.overrun || !deadline.hasTime()) break;
    await secure(batch);
    await run(wave, true);
  }
  for (const record of records) if (!settled.has(record)) settled.set(record, stores.clock.now());
}

function nextWave(sequences: Sequence[]): Sequence[] {
  const suspects = sequences
    .flatMap((sequence) => (sequence.suspect ? { sequence, ...sequence.suspect } : []))
    .sort((a, b) => b.company - a.company || a.crashes - b.crashes);
  // Each is in a wave no larger than its own limit.
  const fitting = suspects.filter(({ company }, at) => at < company && company === suspects[0]?.company);
  return fitting.map(({ sequence }) => sequence);
}

async function runSequence({ invocation, settled }: Batch, sequence: Sequence): Promise<void> {
  sequence.suspect = undefined;
  for (let record = sequence.records[0]; record; record = sequence.records[0]) {
    const disposition = await deliver(invocation, record);
    if (disposition === 'acknowledge') {
      settled.set(record, null);
      sequence.records.shift();
    } else if ('until' in disposition) {
      // Its followers wait, and return with it.
      for (const waiting of sequence.records.splice(0)) settled.set(waiting, disposition.until);
    } else {
      sequence.suspect = disposition;
      return;
    }
  }
}

async function deliver(invocation: Invocation, record: SQSRecord): Promise<Disposition> {
  const { group, stores, queues } = invocation;
  const delivery = deliveryOf(invocation, record);
  try {
    const message = await decodeOrTicket(record, group, stores.held);
    if (!message) return 'acknowledge';
    if (message.kind === 'nudge') return await deliverNudge(invocation, message, delivery);
    if (message.kind === 'message')
      return await deliverMessage(invocation, message.envelope, delivery, message.givenBack !== undefined);
    // It was moved here by hand. Only a ticket can be replayed.
    await queues.deadLetter(message.envelope, message.failure);
    return 'acknowledge';
  } catch (error) {
    invocation.storeFailed(1);
    stores.log.error('An AWS call failed, so the message will come back', {
      group: group.group,
      sqsMessageId: record.messageId,
      error,
    });
    return { until: stores.clock.now() + receiveBackoff(delivery.receiveCount) * 1_000 };
  }
}

function deliveryOf({ stores, group }: Invocation, record: SQSRecord): Delivery {
  const { SentTimestamp, ApproximateFirstReceiveTimestamp } = record.attributes;
  const receiveCount = receiveCountOf(record);
  const sinceFirst = stores.clock.now() - Number(ApproximateFirstReceiveTimestamp);
  // A delivery that crashed hides its message for the whole visibility timeout, which the first retries do not.
  const mayHaveCrashed = receiveCount > 1 && sinceFirst >= group.queue.visibilityTimeout * SECOND_MS - CLOCK_SKEW_MS;
  return { sqsMessageId: record.messageId, receiveCount, sentAt: Number(SentTimestamp), mayHaveCrashed };
}
