import { DAY_MS, MINUTE_MS, type Seconds } from './duration.ts';

/** What a group has not taken from the broker yet, as the bridge last measured it. */
export interface Measurement {
  measuredAt: number;
  /** Over the queues that could be read, whatever the messages' tags. */
  messages: number;
  /** How long the oldest of them has waited. */
  age: Seconds;
  /** Why some queues could not be read. With any, the two figures are lower bounds. */
  problems: string[];
  /** The client IDs of consumers beside which the classic pump refuses to work. */
  others?: string[];
  /** What the next measurement needs. */
  memory: LagMemory;
}

export interface LagMemory {
  /** Of the group's first measurement. */
  firstAt: number;
  /** When each broker of a topic was last in use. One that has no slave leaves the route when it goes down. */
  brokers: Record<string, number>;
  /** The first offset of each queue in which the group's own is lower, or missing. */
  firstOffsets: Record<string, number>;
  /** The last age that went to CloudWatch. */
  reportedAge: Seconds;
}

/** Scheduled starts can be two minutes apart, and one may fail. */
export const STALE_MS = 5 * MINUTE_MS;

/** The offsets of one broker queue that were deleted before the group had read them. */
export interface ExpiredRange {
  /** From `queueName`. */
  queue: string;
  from: number;
  to: number;
}

/** A run of losses, each less than a day after the one before. */
export interface Expired {
  count: number;
  since: number;
  lastAt: number;
}

export interface ExpiryTally extends Expired {
  /** For each queue, the offset below which every loss has been counted. */
  countedTo: Record<string, number>;
}

export function queueName({ site, topic }: { site: string; topic: string }, broker: string, queue: number): string {
  return `${site} ${topic} ${broker} ${queue}`;
}

/** A loss is shown for a day. */
export function expiredLately(tally: Expired | undefined, now: number): Expired | undefined {
  if (!tally || now - tally.lastAt >= DAY_MS) return undefined;
  return { count: tally.count, since: tally.since, lastAt: tally.lastAt };
}

/** Adds what is new in the ranges. A group that is not pumped shows the same ones at every look. */
export function tallyExpired(
  before: ExpiryTally | undefined,
  ranges: ExpiredRange[],
  now: number,
): { added: number; tally: ExpiryTally } {
  const countedTo = { ...before?.countedTo };
  let added = 0;
  for (const { queue, from, to } of ranges) {
    const counted = countedTo[queue] ?? 0;
    // A queue's first offset falls only if the queue was made anew, and then these are other messages.
    added += to - (counted > to ? from : Math.max(from, counted));
    countedTo[queue] = to;
  }
  const { count = 0, since = now } = expiredLately(before, now) ?? {};
  return { added, tally: { count: count + added, since, lastAt: now, countedTo } };
}

export function expiredText(count: number): string {
  return `${count.toLocaleString('en-US')} message${count === 1 ? '' : 's'} expired unread on the broker`;
}
