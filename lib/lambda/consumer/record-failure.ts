import { afterFailure } from '../../core/after-failure.ts';
import { withFailure } from '../../core/attempts.ts';
import { reportError } from '../../core/error-report.ts';
import { receiveBackoff } from '../../core/retry-levels.ts';
import type { Run } from './events.ts';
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

/** Tells the breaker, releases the claim with the failure, and picks the next delay or gives the message up. */
export async function recordFailure(work: Work, first: Hold, ran: Run, error: unknown): Promise<Ended> {
  if (work.route && !(error instanceof StoreFailure)) await work.invocation.admission.failed(ran, error);
  const run = { ...ran, error: reportError(error) };
  return untilDecided(first, (hold) => {
    if (error instanceof Overrun) return keepLease(work, hold, run, error);
    return error instanceof StoreFailure ? releaseFree(work, hold, run, error) : release(work, hold, run, error);
  });
}

function release(work: Work, hold: Hold, run: Run, error: unknown): Promise<Ended | Again> {
  const { stores, admission } = work.invocation;
  const now = stores.clock.now();
  const next = afterFailure(work.job, hold.budget, error, admission.inOutage(now));
  if (next.action === 'give-up') {
    const death = { reason: next.reason, error: reportError(error) };
    return endRun(
      work,
      hold,
      run,
      [next.budget, { state: 'dead', ...death, compensable: next.compensable }],
      (marker) => ({
        ...deadLetter(work, marker, { ...death, at: now }),
        early: next.early,
      }),
    );
  }
  const until = now + next.delay * 1_000;
  return endRun(work, hold, run, [next.budget, { state: 'waiting', until }], () =>
    next.action === 'retry' ? { outcome: 'retry', until } : { outcome: 'wait', until, why: 'outage' },
  );
}

/** The commit may have happened all the same. If so, this write finds its marker. If not, it fences it. */
function releaseFree(work: Work, hold: Hold, run: Run, error: StoreFailure): Promise<Ended | Again> {
  const { stores, watch } = work.invocation;
  watch.distrust();
  const until = stores.clock.now() + receiveBackoff(work.job.receiveCount) * 1_000;
  const budget = withFailure(hold.budget, reportError(error), true);
  return endRun(work, hold, run, [budget, { state: 'waiting', until }], () => ({
    outcome: 'wait',
    until,
    why: 'outage',
  }));
}

/** The handler is still running, so nobody else may start. The attempt is counted when the lease runs out. */
function keepLease(work: Work, hold: Hold, run: Run, { message }: Overrun): Promise<Ended | Again> {
  const { deadline, stores } = work.invocation;
  const until = Math.max(deadline.leaseUntil, stores.clock.now() + (work.job.delays[hold.budget.spent] ?? 0) * 1_000);
  const change = { state: 'claimed', until, ifLeaseEnds: message } as const;
  return endRun(work, hold, run, [hold.budget, change], () => ({ outcome: 'retry', until }));
}
