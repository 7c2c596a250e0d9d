import type { MiddlewareObj } from '@middy/core';
import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { MINUTE_MS } from '../../core/duration.ts';
import { statusOf } from '../../core/group-state.ts';
import type { ProbeAllowance, ProbeResult } from '../../core/probe.ts';
import { receiveBackoff } from '../../core/retry-levels.ts';
import { receiveCountOf, type Settlements } from './batch.ts';
import { createBodyBudget } from './body-budget.ts';
import { createCommitter } from './committer.ts';
import { startDeadline } from './deadline.ts';
import type { Instance, Invocation } from './invocation.ts';
import { createItemTurns } from './item-turns.ts';

/** From Lambda's poller, or with `probe` from the supervisor. */
export type ConsumerEventInput = SQSEvent & { probe?: ProbeAllowance };

export interface Batch {
  invocation: Invocation;
  records: SQSRecord[];
  settled: Settlements;
  /** The group may run handlers. */
  admitted: boolean;
}

type BatchStep = MiddlewareObj<Batch, SQSBatchResponse & { probe?: ProbeResult }>;

/** Starts the deadline, and replaces Lambda's event with the batch that the other steps work on. */
export const openBatch = (instance: Instance): MiddlewareObj<ConsumerEventInput | Batch> => ({
  before(request) {
    const { Records, probe } = request.event as ConsumerEventInput;
    const { stores, group } = instance;
    const deadline = startDeadline(stores.clock, request.context, group.function.timeout * 1_000);
    const invocation: Invocation = {
      ...instance,
      lambdaContext: request.context,
      deadline,
      commit: createCommitter(stores.table, stores.clock),
      keyTurns: new Map(),
      inItemTurns: createItemTurns(stores, group.group, deadline),
      bodyBudget: createBodyBudget(group.function.memory),
      commits: new Set(),
      alone: false,
      overrun: false,
      probe: probe && { left: { ...probe }, verdict: 'unknown' },
    };
    request.event = { invocation, records: Records, settled: new Map(), admitted: false };
  },
});

/** Mappings lag, so a paused group sends its batches away itself. While DynamoDB fails, this step throws. */
export const checkGroupState: BatchStep = {
  async before({ event: batch }) {
    const { watch, probe, stores } = batch.invocation;
    await watch.refresh();
    const status = statusOf(watch.state);
    batch.admitted = status === 'running' || (status === 'breaker-open' && Boolean(probe));
    if (!batch.admitted)
      for (const record of batch.records) batch.settled.set(record, stores.clock.now() + 2 * MINUTE_MS);
  },
};

/** Acknowledges exactly the messages that were settled so. Whatever else happened, the others come back. */
export const respond: BatchStep = {
  async after(request) {
    request.response = await finish(request.event);
  },
  async onError(request) {
    const { stores, group } = request.event.invocation;
    stores.log.error('The batch failed, and its open messages will come back', {
      group: group.group,
      error: request.error,
    });
    request.response = await finish(request.event);
  },
};

async function finish({ invocation, records, settled }: Batch): Promise<SQSBatchResponse & { probe?: ProbeResult }> {
  const { stores, watch, deadline, probe } = invocation;
  deadline.stop();
  const returning = records.filter((record) => settled.get(record) !== null);
  const hidings = returning.map((record) => {
    const until = settled.get(record);
    const delay = until ? (until - stores.clock.now()) / 1_000 : receiveBackoff(receiveCountOf(record));
    return { receiptHandle: record.receiptHandle, delay };
  });
  const log = stores.log.with({ group: invocation.group.group });
  await Promise.all([
    invocation.queues
      .hide(hidings)
      .catch((error) => log.warn('A message will come back after the visibility timeout instead', { error })),
    watch.share().catch((error) => log.warn('The breaker missed a count', { error })),
    // Lambda freezes the function once it has answered.
    invocation.incomplete.flush(),
  ]);
  invocation.metrics.flush(watch.state);
  if (invocation.overrun) {
    // Otherwise the handler would resume on the next thaw, without its lease. Lambda then acknowledges nothing.
    const acknowledged = records.filter((record) => settled.get(record) === null);
    await invocation.queues
      .remove(acknowledged.map(({ receiptHandle }) => receiptHandle))
      .catch((error) => log.warn('A message that is settled will come back', { error }));
    await invocation.platform.exit();
  }
  return {
    batchItemFailures: returning.map(({ messageId }) => ({ itemIdentifier: messageId })),
    ...(probe && { probe }),
  };
}
