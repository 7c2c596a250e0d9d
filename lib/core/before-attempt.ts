import { type Budget, refunded, withFailure } from './attempts.ts';
import { MINUTE_MS } from './duration.ts';
import type { ErrorReport } from './error-report.ts';
import type { Outage } from './group-state.ts';
import type { Job } from './job.ts';
import { isExpired, type Marker, untilOf } from './marker.ts';

export type BeforeAttempt =
  | { action: 'run'; budget: Budget; afterCrash: boolean }
  /** The key was handled or, for a compensation, compensated. */
  | { action: 'finished'; marker: Marker }
  | { action: 'wait'; until: number; why: 'in-progress' | 'backing-off' }
  /** The last attempt ended in a crash, so nobody has recorded that it was the last. */
  | { action: 'give-up'; budget: Budget; error: ErrorReport }
  /** This message, or with `copy` one just like it, was given up before. */
  | { action: 'given-up'; marker: Marker; copy: boolean }
  | { action: 'refuse-compensated'; marker: Marker };

/** How long a compensation yields to a newer message that is overdue for its retry. */
const YIELD_MS = 15 * MINUTE_MS;

/** What a job may do, given the key's marker. */
export function beforeAttempt(marker: Marker | undefined, job: Job, now: number, outages: Outage[]): BeforeAttempt {
  if (!marker || isExpired(marker, now))
    return { action: 'run', budget: { spent: 0, attempts: [] }, afterCrash: false };
  if (marker.state === 'done') return { action: 'finished', marker };
  const stopped = job.purpose === 'handle' ? stopHandling(marker, job) : stopCompensating(marker, now);
  if (stopped) return stopped;

  const { state } = marker;
  const until = untilOf(marker) ?? now;
  if (until > now) return { action: 'wait', until, why: state === 'claimed' ? 'in-progress' : 'backing-off' };
  if (state === 'dead' || marker.purpose !== job.purpose) {
    return { action: 'run', budget: { spent: 0, attempts: marker.attempts }, afterCrash: false };
  }
  if (state === 'waiting') return { action: 'run', budget: refunded(marker, outages), afterCrash: false };

  const error = { name: 'Crash', message: marker.blame ?? 'The function ended while several messages were running.' };
  const budget = refunded(withFailure(marker, error, marker.blame === undefined), outages);
  const exhausted = marker.blame !== undefined && budget.spent > job.delays.length;
  return exhausted ? { action: 'give-up', budget, error } : { action: 'run', budget, afterCrash: true };
}

function stopHandling(marker: Marker, { envelope, replay, waited }: Job): BeforeAttempt | undefined {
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
  return compensation && !replay?.confirmed ? { action: 'refuse-compensated', marker } : undefined;
}

function stopCompensating(marker: Marker, now: number): BeforeAttempt | undefined {
  if (marker.compensation === 'done') return { action: 'finished', marker };
  const until = untilOf(marker);
  // A newer message for the key is still being tried, and may yet succeed.
  if (marker.purpose === 'handle' && until !== undefined && until + YIELD_MS > now) {
    return { action: 'wait', until: Math.max(until, now) + MINUTE_MS, why: 'in-progress' };
  }
  return undefined;
}
