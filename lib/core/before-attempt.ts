import {
  type BreakerView,
  type Budget,
  budgetOf,
  duringOutage,
  giveUpAt,
  isUntried,
  NO_ATTEMPTS,
  refunded,
  withFailure,
} from './attempts.ts';
import { MINUTE_MS, SECOND_MS } from './duration.ts';
import type { ErrorReport } from './error-report.ts';
import type { Job, KeyedJob } from './job.ts';
import { isExpired, type LastFailure, type Marker, untilOf } from './marker.ts';
import { standingSteps } from './steps.ts';

export type BeforeAttempt =
  /** `company`: it may have crashed the function, so at most this many messages may run at once. */
  | { action: 'run'; budget: Budget; company?: number }
  /** The key was handled or, for a compensation, compensated. */
  | { action: 'finished'; marker: Marker }
  | { action: 'wait'; until: number; why: 'in-progress' | 'backing-off' | 'verdict' }
  /** The function crashed while this key ran alone. `run` is for the breaker. */
  | {
      action: 'record-crash';
      budget: Budget;
      until: number;
      error: ErrorReport;
      lastFailure: LastFailure;
      run: { at: number; untried: boolean };
    }
  /** Its attempts are spent, and the breaker has not opened over them. */
  | ({ action: 'give-up'; budget: Budget } & LastFailure)
  /** This message, or with `copy` one just like it, was given up before. */
  | { action: 'given-up'; marker: Marker; copy: boolean }
  | { action: 'refuse-compensated'; marker: Marker }
  /** Its compensation may have undone some steps, so neither their results nor new calls would be right. */
  | { action: 'refuse-half-compensated'; marker: Marker }
  /** The key's steps ran with another payload, and their results may not fit this one. */
  | { action: 'refuse-other-payload'; marker: Marker }
  /** The key's steps are those of a message that was given up, and an operator may have undone them. */
  | { action: 'refuse-given-up-steps'; marker: Marker };

type JudgedJob = Job & Pick<KeyedJob, 'payloadDigest'>;

/** How long a compensation yields to a newer message that is overdue for its retry. */
const YIELD_MS = 15 * MINUTE_MS;
/** Each halving costs a crash, so this many suspects are found sooner by running each alone. */
const FEW_SUSPECTS = 10;
const SHARED_CRASH = { name: 'Crash', message: 'The function ended while several messages were running.' };

/** What a job may do, given the key's marker. */
export function beforeAttempt(
  marker: Marker | undefined,
  job: JudgedJob,
  now: number,
  view: BreakerView,
): BeforeAttempt {
  if (!marker || isExpired(marker, job.envelope.bridgedAt)) return { action: 'run', budget: NO_ATTEMPTS };
  if (marker.state === 'done') return { action: 'finished', marker };
  const stopped = job.purpose === 'handle' ? stopHandling(marker, job) : stopCompensating(marker, job, now);
  if (stopped) return stopped;

  const { state } = marker;
  const until = untilOf(marker) ?? now;
  if (until > now) return { action: 'wait', until, why: state === 'claimed' ? 'in-progress' : 'backing-off' };
  if (state === 'dead' || marker.purpose !== job.purpose)
    return { action: 'run', budget: { spent: 0, attempts: marker.attempts, breaker: 'counted' } };
  return state === 'waiting' ? afterWait(marker, job, now, view) : afterCrash(marker, job, view);
}

function afterWait(marker: Marker, { envelope, delays, replay }: Job, now: number, view: BreakerView): BeforeAttempt {
  const { lastFailure, message, crowd } = marker;
  const budget = refunded(budgetOf(marker), view.outages);
  // Another payload, or another ticket's replay, has not had its chance.
  const same = replay ? message.id === envelope.id : message.bodyDigest === envelope.bodyDigest;
  if (!lastFailure || !same || budget.spent <= delays.length) return { action: 'run', budget, company: crowd };
  const until = replay ? now : giveUpAt(budget, marker.at, lastFailure.patienceMs, view);
  return until > now ? { action: 'wait', until, why: 'verdict' } : { action: 'give-up', budget, ...lastFailure };
}

/** A claim has run out. Among several messages nobody is at fault, and the suspects are halved. */
function afterCrash(marker: Marker, { delays, replay }: Job, { outages, crashGapMs }: BreakerView): BeforeAttempt {
  const { blame, crowd = 1, at } = marker;
  const before = budgetOf(marker);
  if (blame === undefined) {
    const company = crowd > FEW_SUSPECTS ? Math.ceil(crowd / 2) : 1;
    return { action: 'run', budget: refunded(withFailure(before, SHARED_CRASH, true), outages), company };
  }
  const error = { name: 'Crash', message: blame };
  const budget = refunded(withFailure({ ...before, breaker: before.breaker ?? 'counted' }, error, false), outages);
  const until = at + (delays[budget.spent - 1] ?? 0) * SECOND_MS;
  const run = { at, untried: isUntried(before) && !duringOutage(at, outages) };
  return {
    action: 'record-crash',
    budget,
    until,
    error,
    lastFailure: { error, compensable: !replay, patienceMs: crashGapMs },
    run,
  };
}

function stopHandling(marker: Marker, job: JudgedJob): BeforeAttempt | undefined {
  const { envelope, replay, waited } = job;
  const { compensation } = marker;
  // An overdue message is still waiting for its entity, and runs again when it is woken.
  const overdue = marker.death?.reason === 'overdue' && marker.tickets?.includes(envelope.id) && (waited || replay);
  const anothersDeath = waited?.overdue && marker.message.id !== envelope.id;
  const death = overdue || anothersDeath ? undefined : marker.death;
  if (death && replay && death.replay === replay.id) return { action: 'given-up', marker, copy: false };
  if (death && !replay && (marker.state === 'dead' || compensation)) {
    if (marker.tickets?.includes(envelope.id)) return { action: 'given-up', marker, copy: false };
    // It shared the retries of the message that was given up, so it is not a new message with a budget of its own.
    const copy = envelope.bodyDigest === marker.message.bodyDigest && envelope.bridgedAt <= death.at;
    if (copy) return { action: 'given-up', marker, copy };
  }
  if (compensation && !replay?.confirmed) return { action: 'refuse-compensated', marker };
  return marker.steps && stopOverSteps(marker, job, marker.state === 'dead' && death !== undefined);
}

function stopOverSteps(marker: Marker, job: JudgedJob, givenUp: boolean): BeforeAttempt | undefined {
  if (standingSteps(marker.steps).length === 0) return undefined;
  if (marker.compensation === 'begun') return { action: 'refuse-half-compensated', marker };
  if (differsFromLast(marker, job) && !job.replay?.confirmed) return { action: 'refuse-other-payload', marker };
  return givenUp && !job.replay ? { action: 'refuse-given-up-steps', marker } : undefined;
}

function differsFromLast({ message }: Marker, { envelope, payloadDigest }: JudgedJob): boolean {
  const compared = payloadDigest !== undefined && message.payloadDigest !== undefined;
  return compared && payloadDigest !== message.payloadDigest && envelope.bodyDigest !== message.bodyDigest;
}

function stopCompensating(marker: Marker, job: JudgedJob, now: number): BeforeAttempt | undefined {
  if (marker.compensation === 'done') return { action: 'finished', marker };
  const until = untilOf(marker);
  // A newer message for the key is still being tried, and may yet succeed.
  if (marker.purpose === 'handle' && until !== undefined && until + YIELD_MS > now) {
    return { action: 'wait', until: Math.max(until, now) + MINUTE_MS, why: 'in-progress' };
  }
  // It would refund another payload's charge by its own amounts, and use up the key's one compensation.
  const steps = standingSteps(marker.steps);
  const anothers = steps.length > 0 && steps.every(({ bodyDigest }) => bodyDigest !== job.envelope.bodyDigest);
  return anothers && differsFromLast(marker, job) ? { action: 'refuse-other-payload', marker } : undefined;
}
