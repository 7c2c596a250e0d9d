import type { SQSRecord } from 'aws-lambda';
import { receiveBackoff } from '../../core/retry-levels.ts';
import type { Invocation } from './invocation.ts';

export interface Batch {
  invocation: Invocation;
  records: SQSRecord[];
  /** The records that are settled, each with the time it comes back, or null if it is acknowledged. */
  settled: Map<SQSRecord, number | null>;
  /** What SQS has been told of them already. */
  told: Map<SQSRecord, number | null>;
}

export const receiveCountOf = (record: SQSRecord): number => Number(record.attributes.ApproximateReceiveCount);

/**
 * Before a run that may crash the function: keeps what has been achieved, and lets the open messages come back as
 * soon as their leases end. A message whose `after` hook has yet to run must come back too.
 */
export function secure(batch: Batch): Promise<void> {
  const { deadline, hasAfterHook } = batch.invocation;
  return tellAll(batch, () => deadline.leaseUntil, !hasAfterHook);
}

/** At the end. Lambda deletes the acknowledged messages, unless the function is about to exit. */
export function finish(batch: Batch): Promise<void> {
  const { stores, overrun } = batch.invocation;
  return tellAll(batch, (record) => stores.clock.now() + receiveBackoff(receiveCountOf(record)) * 1_000, overrun);
}

async function tellAll(batch: Batch, ifOpen: (record: SQSRecord) => number, deletes: boolean): Promise<void> {
  const { invocation, records, settled, told } = batch;
  const { stores, queues, watch, incomplete, report, group } = invocation;
  const warn = (text: string) => (error: unknown) => stores.log.warn(text, { group: group.group, error });
  const news = records
    .map((record) => ({ record, until: settled.has(record) ? (settled.get(record) ?? null) : ifOpen(record) }))
    .filter(({ record, until }) => told.get(record) !== until && (deletes || until !== null));
  for (const { record, until } of news) told.set(record, until);
  const hidings = news.flatMap(({ record: { receiptHandle }, until }) =>
    until === null ? [] : { receiptHandle, delay: (until - stores.clock.now()) / 1_000 },
  );
  await Promise.all([
    hidings.length > 0 &&
      queues.hide(hidings).catch(warn('A message will come back after the visibility timeout instead')),
    watch.share().catch(warn('The breaker missed a count')),
    // Lambda freezes the function once it has answered.
    incomplete.flush(),
  ]);
  report.flush(watch.state);
  const acknowledged = news.flatMap(({ record, until }) => (until === null ? record.receiptHandle : []));
  if (acknowledged.length > 0) await queues.remove(acknowledged).catch(warn('A message that is settled may come back'));
}
