import type { MiddlewareObj } from '@middy/core';
import type { Context } from 'aws-lambda';
import { withAttempt, withFailure } from '../../core/attempts.ts';
import type { ErrorReport } from '../../core/error-report.ts';
import { markerId } from '../../core/marker.ts';
import type { Run } from './events.ts';
import {
  type Again,
  afterOvertaken,
  deadLetter,
  decide,
  type Ended,
  endRun,
  type Hold,
  outcomeOf,
  untilDecided,
  type Work,
  writeMarker,
} from './hold.ts';
import { recordFailure } from './record-failure.ts';
import type { Call, Effects } from './run-handler.ts';
import type { Collected } from './tx.ts';
import { entityOf, meaningOf, moveId } from './unmet-conditions.ts';

/** A run that may start. */
type Started = { hold: Hold; run: Run };

const CRASH = 'The function crashed or timed out while this message ran alone.';

/** Runs the handler only while its key is free, and commits its effects at most once. The response is how that ended. */
export const idempotency: MiddlewareObj<Call, Effects | Ended, unknown, Context, Partial<Started>> = {
  async before(request) {
    const claimed = await claim(request.event);
    if ('result' in claimed) return claimed;
    Object.assign(request.internal, claimed);
    const { hold, run } = claimed;
    const firstRunAt = run.first ? undefined : hold.budget.attempts[0]?.at;
    request.event = { ...request.event, attempt: run.attempt, firstRunAt };
    return undefined;
  },

  async after(request) {
    const { event: work, response: effects, internal } = request;
    if (!internal.hold || !internal.run || !effects || 'result' in effects) return;
    const run = { ...internal.run, milliseconds: effects.endedAt - internal.run.at };
    const committed = await commit(work, internal.hold, run, effects);
    if ('error' in committed) {
      // Moves that were made ahead of the failure have changed the marker.
      Object.assign(internal, { hold: committed.hold, run });
      throw committed.error;
    }
    const { outcome } = committed.result;
    if (outcome === 'handled' || outcome === 'compensated') work.invocation.admission.succeeded(run);
    request.response = committed;
  },

  async onError(request) {
    const { hold, run } = request.internal;
    if (!hold || !run) return;
    const milliseconds = run.milliseconds || request.event.invocation.stores.clock.now() - run.at;
    request.response = await recordFailure(request.event, hold, { ...run, milliseconds }, request.error);
  },
};

/** Takes the key for the length of the invocation, if it is free. */
function claim(work: Work): Promise<Started | Ended> {
  const { invocation, job } = work;
  const guess = invocation.markers.get(markerId(job.markerKey));
  // A guess may be stale. A write would find that out, but a decision to wait would not.
  const usable = guess && (guess.state === 'done' || decide(work, guess).action === 'run');
  const optimistic = invocation.group.idempotency === 'commit' && job.fresh && !guess && !invocation.alone;
  const first = { marker: usable ? guess : undefined, claimed: false, budget: { spent: 0, attempts: [] }, moved: [] };
  return untilDecided(first, (hold) => tryClaim(work, hold, optimistic));
}

async function tryClaim(work: Work, hold: Hold, optimistic: boolean): Promise<Started | Ended | Again> {
  const { stores, deadline, admission, alone } = work.invocation;
  const now = stores.clock.now();
  const decision = decide(work, hold.marker);
  if (decision.action === 'give-up') {
    const death = { reason: 'exhausted', error: decision.error } as const;
    const change = { state: 'dead', ...death, compensable: !work.job.replay } as const;
    const { status, hold: after } = await writeMarker(work, { ...hold, budget: decision.budget }, change);
    if (status !== 'written') return { again: after };
    return { result: deadLetter(work, after.marker, { ...death, at: now }), hold: after };
  }
  if (decision.action !== 'run') return { result: outcomeOf(work, decision), hold };
  if (decision.afterCrash && !alone) return { result: { outcome: 'suspect', crashes: decision.budget.spent }, hold };
  if (!deadline.hasTime()) return { result: { outcome: 'wait', until: now, why: 'no-time' }, hold };
  const first = decision.budget.attempts.length === 0;
  const until = admission.holdsBackUntil(first);
  if (until !== undefined) return { result: { outcome: 'wait', until, why: 'paused' }, hold };

  let started = { ...hold, budget: withAttempt(decision.budget, now) };
  if (!optimistic) {
    const change = { state: 'claimed', until: deadline.leaseUntil, ifLeaseEnds: alone ? CRASH : undefined } as const;
    const written = await writeMarker(work, started, change);
    if (written.status !== 'written') return { again: written.hold };
    started = { ...written.hold, claimed: true };
  }
  const run = { phase: work.job.purpose, attempt: decision.budget.spent + 1, first, at: now, milliseconds: 0 };
  admission.started(run);
  return { hold: started, run };
}

type Committed = Ended | { error: unknown; hold: Hold };

/** Writes the marker and the handler's writes in one transaction, if the key is still ours. */
function commit(work: Work, first: Hold, run: Run, effects: Effects): Promise<Committed> {
  return untilDecided<Committed>(first, (hold) => {
    const left = effects.collected.filter((one) => !one.move || !hold.moved.includes(entityOf(one)));
    return tryCommit(work, hold, run, { ...effects, collected: left }).catch((error) => ({ error, hold }));
  });
}

async function tryCommit(work: Work, hold: Hold, run: Run, effects: Effects, skipped?: string): Promise<Ended | Again> {
  const { collected, spoiled } = effects;
  spoiled.throwIfAborted();
  const moved = [...hold.moved, ...collected.filter(({ move }) => move).map(entityOf)];
  const { status, hold: after } = await writeMarker(
    work,
    hold,
    { state: 'committed', moved, skipped },
    collected,
    spoiled,
  );
  if (status === 'overtaken') return afterOvertaken(work, after, run);
  if (status === 'written')
    return { result: { outcome: run.phase === 'handle' ? 'handled' : 'compensated', skipped }, hold: after, run };

  /** Gives the key back with no attempt spent and no delay. */
  const release = (error: ErrorReport, result: Ended['result']): Promise<Ended | Again> => {
    const change = { state: 'waiting', until: work.invocation.stores.clock.now() } as const;
    return endRun(work, hold, { ...run, error }, [withFailure(hold.budget, error, true), change], () => result);
  };
  const meaning = meaningOf(work, hold.marker, effects, status);
  switch (meaning.means) {
    case 'skip':
      return tryCommit(work, hold, run, { ...effects, collected: [] }, meaning.why);
    case 'some-fit':
      return makeMoves(work, hold, run, meaning.fitting, spoiled);
    case 'early':
      return release({ name: 'Early', message: meaning.early.description }, { outcome: 'early', early: meaning.early });
    case 'lost-race':
      return release(
        { name: 'LostRace', message: meaning.description },
        { outcome: 'lost-race', entities: meaning.entities },
      );
    case 'failure':
      throw meaning.error;
  }
}

/** The key stays claimed, since the message's other moves may yet have to wait or become a ticket. */
async function makeMoves(
  work: Work,
  hold: Hold,
  run: Run,
  fitting: Collected[],
  spoiled: AbortSignal,
): Promise<Ended | Again> {
  const movesMade = [...(hold.marker?.movesMade ?? []), ...fitting.map(moveId)];
  const change = { state: 'claimed', until: work.invocation.deadline.leaseUntil, movesMade } as const;
  const { status, hold: after } = await writeMarker(work, hold, change, fitting, spoiled);
  if (status === 'overtaken') return afterOvertaken(work, after, run);
  if (status !== 'written') return { again: hold };
  return { again: { ...after, claimed: true, moved: [...hold.moved, ...fitting.map(entityOf)] } };
}
