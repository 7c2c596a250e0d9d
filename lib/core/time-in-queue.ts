import { DAY_MS, MINUTE_MS } from './duration.ts';
import type { Envelope } from './envelope.ts';
import { type GroupState, statusOf, waitingSince } from './group-state.ts';

// SQS deletes a message after 14 days, and leaves no dead letter. So the consumer parks it in the state table first.

/** With the longest delay, and the longest stop before `isLongStop`, this is still within the 14 days. */
const LONGEST_WAITING_MS = 2 * DAY_MS;
const LONGEST_BACKLOG_MS = 12 * DAY_MS;
/** Longer than `LONGEST_WAITING_MS`, so that it comes only to a message that the consumer could not park. */
const LONGEST_UNDELIVERED_MS = 3 * DAY_MS;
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

/** Whether a message that SQS keeps redriving becomes a ticket. Time counts only while its group could have run it. */
export function isUndeliverable({ bridgedAt }: Envelope, givenBack: number, group: GroupState, now: number): boolean {
  if (now - bridgedAt >= OLDEST_GIVEN_BACK_MS) return true;
  const waited = statusOf(group) === 'running' ? now - waitingSince(group, bridgedAt, now) : 0;
  return givenBack > LEAST_GIVE_BACKS && waited >= LONGEST_UNDELIVERED_MS;
}
