import type { Budget } from './attempts.ts';
import type { Seconds } from './duration.ts';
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

export function nextMarker(
  found: Marker | undefined,
  job: KeyedJob,
  budget: Budget,
  change: Change,
  now: number,
): Marker {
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
    compensation: previous?.compensation ?? (compensating ? ('begun' as const) : undefined),
  };
  const expiresAt = expiryAfter(now, job.retention);
  switch (change.state) {
    case 'claimed':
    case 'waiting':
      // A marker with a ticket does not expire until its key is handled.
      return stamp<Marker>({ ...kept, ...change, expiresAt: kept.tickets ? undefined : expiresAt });
    case 'committed':
      if (compensating) return stamp<Marker>({ ...kept, state: 'dead', compensation: 'done', moved: change.moved });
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
