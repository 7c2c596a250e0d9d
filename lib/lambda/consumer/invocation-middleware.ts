import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { reportError } from '../../core/error-report.ts';
import { StartFailure } from '../../core/errors.ts';
import { catchingStrays } from '../../core/stray-rejections.ts';
import { processBatch } from './batch.ts';
import type { InvocationMiddleware } from './definition.ts';
import type { PastRun } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';
import type { Batch } from './settle.ts';
import { HandlerSkipped, throughMiddleware } from './user-middleware.ts';

/** The user's middleware has a chain of its own, inside ours, so nothing that it does can acknowledge a message. */
export async function processInMiddleware(batch: Batch): Promise<void> {
  const { invocation, records, settled } = batch;
  const { consumer, group, lambdaContext, deadline, incomplete, commits } = invocation;
  const middleware = consumer.options.middleware?.invocation ?? [];
  let [started, processed] = [false, false];
  const process = async (_: SQSEvent, context: Context): Promise<SQSBatchResponse> => {
    started = true;
    invocation.lambdaContext = context;
    await processBatch(batch);
    processed = true;
    const failed = records.filter((record) => settled.get(record) !== null);
    return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };

  const event: SQSEvent = { Records: structuredClone(records) };
  const chain = throughMiddleware(
    group.file,
    middleware.map((hooks) => watched(hooks, invocation)),
    [event, lambdaContext],
    process,
  );
  const timedOut = deadline.overrun.then(() => {
    if (processed) throw new Error(`${group.file}: invocation middleware was still running at the timeout.`);
    return chain;
  });
  try {
    await Promise.race([chain, timedOut]);
    // Node reports a rejection that nobody handles at the end of the turn.
    await nextTurn();
  } catch (error) {
    if (error instanceof HandlerSkipped)
      return processBatch({ ...batch, invocation: { ...invocation, skippedBy: error } });
    if (!started) {
      const startFailure = new StartFailure(
        `${group.file}: invocation middleware failed: ${reportError(error).message}`,
        { cause: error },
      );
      return processBatch({ ...batch, invocation: { ...invocation, startFailure } });
    }
    if (!processed) throw error;
    for (const run of commits) incomplete.report(run, error);
    // A message that comes back finds its own delivery in the marker, and gets its ticket then.
    if (!(await incomplete.flush())) throwBack(settled);
  }
}

/** A promise that `after` did not await is a part of it. Those of the other hooks belong to no commit. */
function watched(
  { before, after, onError }: InvocationMiddleware,
  { stores, group, incomplete, commits }: Invocation,
): InvocationMiddleware {
  const watch = (hook: InvocationMiddleware['after'], affected: Iterable<PastRun>): typeof hook => {
    const onStray = (error: unknown): boolean => {
      stores.log.error('A promise failed that invocation middleware did not await', { group: group.group, error });
      for (const run of affected) incomplete.report(run, error);
      return true;
    };
    return hook && ((request) => catchingStrays(onStray, () => hook(request)));
  };
  return { before: watch(before, []), after: watch(after, commits), onError: watch(onError, []) };
}

function throwBack(settled: Batch['settled']): void {
  for (const [record, until] of settled) if (until === null) settled.delete(record);
}
