import { DAY_MS } from './duration.ts';

// SQS deletes a message at this age, and leaves no dead letter. So the consumer parks it in the state table first.
export const SQS_RETENTION_MS = 14 * DAY_MS;

/** A message that must wait is parked from this age on. Its last wait in SQS adds at most 12 hours. */
export const LONGEST_WAITING_MS = 2 * DAY_MS;
/** So an older one is in a backlog, whose age the consumer notes in the group's state. */
export const BACKLOG_MS = LONGEST_WAITING_MS + DAY_MS;
/** A stopped group's messages are parked from then on. That leaves a day, if the oldest were just short of a backlog. */
export const LONG_STOP_MS = SQS_RETENTION_MS - BACKLOG_MS - DAY_MS;
/** A running group's are parked from this age on, since parking them is quicker than running them. */
export const LONGEST_BACKLOG_MS = SQS_RETENTION_MS - 2 * DAY_MS;
