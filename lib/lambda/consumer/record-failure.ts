import { afterFailure, causeOf, type Failed } from '../../core/after-failure.ts';
import { causesOf } from '../../core/error-chain.ts';
import { type ErrorReport, reportError } from '../../core/error-report.ts';
import type { Outcome, Run } from './events.ts';
import {
  type Again,
  deadLetter,
  type Ended,
  endRun,
  type Hold,
  StoreFailure,
  untilDecided,
  type Work,
} from './hold.ts';
import { Overrun } from './run-handler.ts';
import { SharedFailure } from './run-in-batch.ts';

/**
 * Tells the breaker, and releases the claim with the next delay or gives the message up. A commit that seemed to
 * fail may have happened all the same. If so, this write finds its marker. If not, it fences it.
 */
export async function recordFailure(work: Work, first: Hold, ran: Run, error: unknown): Promise<Ended> {
  const { deadline, watch } = work.invocation;
  const run = { ...ran, error: reportError(error) };
  const cause = causeOf(error, ran.late && deadline.signal.aborted);
  if (error instanceof StoreFailure) watch.distrust();
  // An unknown tag says nothing about the handler's dependencies.
  if (work.route || work.job.reading) await tellBreaker(work, first, run, { error, cause });
  const stillRuns = (error instanceof SharedFailure ? error.cause : error) instanceof Overrun;
  const failed = { error, cause, runsUntil: stillRuns ? deadline.leaseUntil : undefined };
  return untilDecided(first, (hold) => release(work, hold, run, failed));
}

/** A call of `handleBatch` counts once. One bad message in it would otherwise look like a hundred failures. */
function tellBreaker(
  { route, invocation: { admission, deadline, toldToBreaker } }: Work,
  { budget }: Hold,
  run: Run & { error: ErrorReport },
  { error, cause }: Failed,
): Promise<void> {
  if (!route?.handleBatch || cause === 'plain') return admission.failed(run, cause, run.error, budget);
  // It spends no attempt, but a service that hangs must open the breaker.
  const hung = error instanceof SharedFailure && deadline.signal.aborted;
  const failure = hung ? deadline.signal : causesOf(error).at(-1);
  const untried = run.untried && !toldToBreaker.has(failure);
  if (untried) toldToBreaker.add(failure);
  return admission.failed({ ...run, untried }, hung ? 'outage' : cause, run.error, budget);
}

function release(work: Work, hold: Hold, run: Run, failed: Failed): Promise<Ended | Again> {
  const { stores, admission } = work.invocation;
  const now = stores.clock.now();
  const next = afterFailure(work.job, hold.budget, failed, admission.view(), now);
  if (next.action === 'give-up') {
    const { reason, error, compensable, early } = next;
    return endRun(work, hold, run, [next.budget, { state: 'dead', reason, error, compensable }], (marker) => ({
      ...deadLetter(work, marker, { reason, error, at: now }),
      early,
    }));
  }
  const { until } = next;
  const lastFailure = next.action === 'await-verdict' ? next.lastFailure : undefined;
  const outcome: Outcome =
    next.action === 'retry'
      ? { outcome: 'retry', until }
      : { outcome: 'wait', until, why: lastFailure ? 'verdict' : whyFree(failed) };
  const crowd = companyAfter(work, failed.error);
  return endRun(work, hold, run, [next.budget, { state: 'waiting', until, crowd, lastFailure }], () => outcome);
}

/** A message that may hang a call of `handleBatch` would take the time of all who share its next one. */
function companyAfter({ route, invocation }: Work, error: unknown): number | undefined {
  if (error instanceof SharedFailure) return error.company;
  return route?.handleBatch && invocation.deadline.signal.aborted ? 1 : undefined;
}

function whyFree({ error, cause }: Failed): 'store' | 'no-time' | 'outage' {
  if (error instanceof StoreFailure) return 'store';
  return cause === 'ours' ? 'no-time' : 'outage';
}
