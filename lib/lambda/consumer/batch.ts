import type { SQSRecord } from 'aws-lambda';
import { receiveBackoff } from '../../core/retry-levels.ts';
import { readRecord } from '../../store/read-record.ts';
import { deliverMessage } from './deliver-message.ts';
import { deliverNudge } from './deliver-nudge.ts';
import type { Invocation } from './invocation.ts';
import { type Disposition, dispositionOf } from './process-job.ts';

/** The records that are settled, each with the time it comes back, or null if it is acknowledged. */
type Settlements = Map<SQSRecord, number | null>;

export interface Batch {
  invocation: Invocation;
  records: SQSRecord[];
  settled: Settlements;
}

/** Records that must run one after another: those of one FIFO group, or else a single one. */
interface Sequence {
  records: SQSRecord[];
  crashes: number;
}

export const receiveCountOf = (record: SQSRecord): number => Number(record.attributes.ApproximateReceiveCount);

/** Runs the sequences side by side. Then those that may have crashed the function run alone, the likeliest last. */
export async function processBatch({ invocation, records, settled }: Batch): Promise<void> {
  const sequences = new Map<string, Sequence>();
  for (const record of records) {
    const name = (invocation.group.ordered && record.attributes.MessageGroupId) || record.messageId;
    sequences.set(name, { records: [...(sequences.get(name)?.records ?? []), record], crashes: 0 });
  }
  const run = (sequence: Sequence): Promise<void> => runSequence(invocation, sequence, settled);
  // A probe's allowance is spent one message at a time.
  if (invocation.admission.probe) for (const sequence of sequences.values()) await run(sequence);
  else await Promise.all([...sequences.values()].map(run));

  invocation.alone = !invocation.overrun;
  const suspects = [...sequences.values()].filter((sequence) => sequence.records.length > 0);
  for (const sequence of suspects.toSorted((a, b) => a.crashes - b.crashes)) await run(sequence);
}

async function runSequence(invocation: Invocation, sequence: Sequence, settled: Settlements): Promise<void> {
  for (let record = sequence.records[0]; record; record = sequence.records[0]) {
    const disposition = await deliver(invocation, record);
    if (disposition === 'acknowledge') {
      settled.set(record, null);
      sequence.records.shift();
    } else if ('until' in disposition) {
      // Its followers wait, and return with it.
      for (const waiting of sequence.records.splice(0)) settled.set(waiting, disposition.until);
    } else {
      sequence.crashes = disposition.crashes;
      return;
    }
  }
}

async function deliver(invocation: Invocation, record: SQSRecord): Promise<Disposition> {
  const { group, stores, queues, watch } = invocation;
  const receiveCount = receiveCountOf(record);
  const delivery = { sqsMessageId: record.messageId, receiveCount };
  try {
    const message = await readRecord(record, group, stores.held);
    if (!message) return 'acknowledge';
    if (message.kind === 'nudge') return await deliverNudge(invocation, message, delivery);
    const { envelope } = message;
    if (message.kind === 'dead-letter') {
      // It was moved here by hand. Only a ticket can be replayed.
      await queues.deadLetter(envelope, message.failure);
      return 'acknowledge';
    }
    const result = await deliverMessage(invocation, envelope, delivery, message.givenBack !== undefined);
    if (result.outcome !== 'suspect') invocation.report.event({ ...result, group: group.group, envelope });
    return dispositionOf(result);
  } catch (error) {
    watch.distrust();
    stores.log.error('An AWS call failed, so the message will come back', {
      group: group.group,
      sqsMessageId: record.messageId,
      error,
    });
    return { until: stores.clock.now() + receiveBackoff(receiveCount) * 1_000 };
  }
}
