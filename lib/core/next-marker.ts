import type { Budget } from './attempts.ts';
import { MINUTE_MS, type Seconds } from './duration.ts';
import { clip } from './error-report.ts';
import { expiryAfter, type ItemKey, stamp } from './item.ts';
import type { Job } from './job.ts';
import { isExpired, type Marker } from './marker.ts';
import type { Failure } from './queue-message.ts';

export type Change =
  | { state: 'claimed'; until: number; blame?: string; movesMade?: string[] }
  | { state: 'waiting'; until: number }
  | { state: 'committed'; moved: string[]; skipped?: string }
  | { state: 'dead'; reason: Failure['reason']; error: Failure['error']; blameless: boolean };

/** A job, once its business key is known. */
export interface KeyedJob extends Job {
  key: string;
  markerKey: ItemKey;
  /** Absent if the route does not compare payloads. */
  payloadDigest?: string;
  retention: Seconds;
}

/** A key that is given up more often than this leaves its oldest tickets for a replay to resolve. */
const TICKET_LIMIT = 100;

/** Longer than two releases run side by side. */
const DEPLOY_MS = 30 * MINUTE_MS;

export function nextMarker(
  found: Marker | undefined,
  job: KeyedJob,
  budget: Budget,
  change: Change,
  now: number,
): Marker {
  const next = changed(found, job, budget, change, now);
  if (!next.movesMade) return next;
  // The first release would find a move that was made, and skip the others. It waits for `until`.
  const readyAt = next.until ?? now;
  return { ...next, readyAt, until: Math.max(readyAt, now + DEPLOY_MS) };
}

function changed(found: Marker | undefined, job: KeyedJob, budget: Budget, change: Change, now: number): Marker {
  const previous = found && !isExpired(found, now) ? found : undefined;
  const { id, messageId, bornAt, bridgedAt, bodyDigest, topic, tag } = job.envelope;
  const compensating = job.purpose === 'compensate';
  const kept = {
    ...job.markerKey,
    key: clip(job.key, 256),
    topic,
    tag,
    purpose: job.purpose,
    at: now,
    spent: budget.spent,
    attempts: budget.attempts,
    message: { id, messageId, bornAt, bridgedAt, bodyDigest, payloadDigest: job.payloadDigest },
    death: previous?.death,
    tickets: previous?.tickets,
    movesMade: previous?.movesMade,
    compensated: previous?.compensated,
    compensation: previous?.compensation ?? (compensating ? ('begun' as const) : undefined),
  };
  const expiresAt = expiryAfter(now, job.retention);
  switch (change.state) {
    case 'claimed':
    case 'waiting':
      // A marker with a ticket does not expire until its key is handled.
      return stamp<Marker>({ ...kept, ...change, expiresAt: kept.tickets ? undefined : expiresAt });
    case 'committed':
      if (compensating)
        return stamp<Marker>({
          ...kept,
          state: 'dead',
          compensation: 'done',
          compensated: kept.message,
          moved: change.moved,
        });
      return stamp<Marker>({
        ...kept,
        ...change,
        state: 'done',
        death: undefined,
        movesMade: undefined,
        tickets: undefined,
        earlierTickets: kept.tickets,
        delivery: job.delivery,
        expiresAt,
      });
    case 'dead':
      if (compensating) return stamp<Marker>({ ...kept, state: 'dead' });
      return stamp<Marker>({
        ...kept,
        state: 'dead',
        death: {
          reason: change.reason,
          error: change.error,
          at: now,
          replay: job.replay?.id,
          blameless: change.blameless,
        },
        tickets: [...new Set([...(kept.tickets ?? []), id])].slice(-TICKET_LIMIT),
      });
  }
}
