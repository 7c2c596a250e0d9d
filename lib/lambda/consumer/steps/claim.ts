import { type Budget, withAttempt } from '../../../core/attempts.ts';
import { MINUTE_MS } from '../../../core/duration.ts';
import { statusOf } from '../../../core/group-state.ts';
import { RACED, untilWritten } from '../../../store/until-written.ts';
import { deadLetter, decide, outcomeOf, writeMarker } from '../marker-writes.ts';
import type { Step, StepResult, Work } from '../work.ts';

const CRASH = 'The function crashed or timed out while this message ran alone.';

/** Lets the handler run only if the key is free, and takes the key for the length of the invocation. */
export const claim: Step = {
  before({ event: work }) {
    const guess = work.invocation.markers.get(work.job.markerKey);
    work.marker = guess;
    // A guess may be stale. A write would find that out, but a decision to wait would not.
    if (guess && guess.state !== 'done' && decide(work).action !== 'run') work.marker = undefined;
    const optimistic = work.invocation.group.idempotency === 'commit' && work.job.fresh && !guess;
    return untilWritten('The marker', () => tryClaim(work, optimistic && !work.invocation.alone));
  },
};

/** Undefined means that the handler may run. */
async function tryClaim(work: Work, optimistic: boolean): Promise<StepResult | undefined | typeof RACED> {
  const { invocation } = work;
  const now = invocation.stores.clock.now();
  const decision = decide(work);
  if (decision.action === 'give-up') {
    const death = { reason: 'exhausted', error: decision.error } as const;
    const written = await writeMarker(work, decision.budget, {
      state: 'dead',
      ...death,
      blameless: Boolean(work.job.replay),
    });
    return written === 'written' ? deadLetter(work, { ...death, at: now }) : RACED;
  }
  if (decision.action !== 'run') return outcomeOf(work, decision);
  if (decision.afterCrash && !invocation.alone) return { outcome: 'suspect', crashes: decision.budget.spent };
  const heldBack = holdBack(work, decision.budget, now);
  if (heldBack) return heldBack;

  work.budget = withAttempt(decision.budget, now);
  if (optimistic) return undefined;
  const blame = invocation.alone ? CRASH : undefined;
  const written = await writeMarker(work, work.budget, {
    state: 'claimed',
    until: invocation.deadline.leaseUntil,
    blame,
  });
  work.claimed = written === 'written';
  return work.claimed ? undefined : RACED;
}

function holdBack(
  { invocation: { deadline, probe, watch } }: Work,
  { attempts }: Budget,
  now: number,
): StepResult | undefined {
  if (!deadline.hasTime()) return { outcome: 'wait', until: now, why: 'no-time' };
  const untried = attempts.length === 0;
  const allowed = probe ? probe.left[untried ? 'untried' : 'tried'] > 0 : statusOf(watch.state) === 'running';
  // Messages that have failed stay away for longer, so that the next probes find the untried ones.
  return allowed ? undefined : { outcome: 'wait', until: now + (untried ? 1 : 5) * MINUTE_MS, why: 'paused' };
}
