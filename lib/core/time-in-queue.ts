import { DAY_MS, MINUTE_MS } from './duration.ts';
import type { Envelope } from './envelope.ts';
import { type GroupState, statusOf, waitingSince } from './group-state.ts';
import { BACKLOG_MS, LONGEST_BACKLOG_MS, LONGEST_WAITING_MS } from './sqs-retention.ts';

/** Well before its body expires in S3. */
const OLDEST_GIVEN_BACK_MS = 30 * DAY_MS;
const LEAST_GIVE_BACKS = 5;

/** A backlog this deep would outlast SQS, so the message is parked without a run. */
export function isAboutToExpire({ bridgedAt }: Envelope, now: number): boolean {
  return now - bridgedAt >= LONGEST_BACKLOG_MS;
}

/** Whether a message that must wait until then is too old to do so in SQS. A short wait is not worth a record. */
export function waitsTooLong(queuedAt: number, until: number, now: number): boolean {
  return now - queuedAt >= LONGEST_WAITING_MS && until - now > MINUTE_MS;
}

/**
 * Whether a nudge that must wait is deleted, and left for the sweep to send again. An old one would keep its order key's
 * messages in SQS, and those that were sent to feed probes would be received again and again.
 */
export function leavesWaitToSweep(sentAt: number, until: number, { breaker }: GroupState, now: number): boolean {
  return (breaker !== undefined && sentAt > breaker.at) || waitsTooLong(sentAt, until, now);
}

/**
 * Whether a message that SQS keeps redriving becomes a ticket: by now, a consumer that it could reach would have parked
 * it. Time counts only while its group could have run it.
 */
export function isUndeliverable({ bridgedAt }: Envelope, givenBack: number, group: GroupState, now: number): boolean {
  if (now - bridgedAt >= OLDEST_GIVEN_BACK_MS) return true;
  const waited = statusOf(group) === 'running' ? now - waitingSince(group, bridgedAt, now) : 0;
  return givenBack > LEAST_GIVE_BACKS && waited >= BACKLOG_MS;
}
