import { afterFailure } from '../../../core/after-failure.ts';
import { duringOutage, withFailure } from '../../../core/attempts.ts';
import { reportError } from '../../../core/error-report.ts';
import { receiveBackoff } from '../../../core/retry-levels.ts';
import { RACED, untilWritten } from '../../../store/until-written.ts';
import { afterOvertaken, deadLetter, writeMarker } from '../marker-writes.ts';
import { Overrun } from '../run-handler.ts';
import { type Step, type StepResult, StoreFailure, type Work } from '../work.ts';

/** Releases the claim with the failure, and picks the next delay or gives the message up. */
export const recordFailure: Step = {
  async onError(request) {
    const { event: work, error } = request;
    if (!work.run) return;
    work.run.error = reportError(error);
    request.response = await untilWritten('The marker', () => {
      if (error instanceof Overrun) return keepLease(work, error);
      return error instanceof StoreFailure ? releaseFree(work, error) : release(work, error);
    });
  },
};

async function release(work: Work, error: unknown): Promise<StepResult | typeof RACED> {
  const { stores, watch, probe } = work.invocation;
  const now = stores.clock.now();
  const next = afterFailure(work.job, work.budget, error, Boolean(probe) || duringOutage(now, watch.state.outages));
  if (next.action === 'give-up') {
    const death = { reason: next.reason, error: reportError(error) };
    const written = await writeMarker(work, next.budget, { state: 'dead', ...death, blameless: next.blameless });
    return written === 'written'
      ? { ...deadLetter(work, { ...death, at: now }), early: next.early }
      : (afterOvertaken(work) ?? RACED);
  }
  const until = now + next.delay * 1_000;
  if ((await writeMarker(work, next.budget, { state: 'waiting', until })) !== 'written')
    return afterOvertaken(work) ?? RACED;
  return next.action === 'retry' ? { outcome: 'retry', until } : { outcome: 'wait', until, why: 'outage' };
}

/** The commit may have happened all the same. If so, this write finds its marker. If not, it fences it. */
async function releaseFree(work: Work, error: StoreFailure): Promise<StepResult | typeof RACED> {
  const { stores, watch } = work.invocation;
  watch.distrust();
  const until = stores.clock.now() + receiveBackoff(work.job.receiveCount) * 1_000;
  const written = await writeMarker(work, withFailure(work.budget, reportError(error), true), {
    state: 'waiting',
    until,
  });
  return written === 'written' ? { outcome: 'wait', until, why: 'outage' } : (afterOvertaken(work) ?? RACED);
}

/** The handler is still running, so nobody else may start. The attempt is counted when the lease runs out. */
async function keepLease(work: Work, { message }: Overrun): Promise<StepResult | typeof RACED> {
  const { deadline, stores } = work.invocation;
  const until = Math.max(deadline.leaseUntil, stores.clock.now() + (work.job.delays[work.budget.spent] ?? 0) * 1_000);
  const written = await writeMarker(work, work.budget, { state: 'claimed', until, blame: message });
  return written === 'written' ? { outcome: 'retry', until } : (afterOvertaken(work) ?? RACED);
}
