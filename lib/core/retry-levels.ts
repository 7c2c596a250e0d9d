import { type Duration, type Seconds, toSeconds } from './duration.ts';

/** RocketMQ's 18 delay levels. Its classic consumers, and ours by default, start at the third. */
// biome-ignore format: reads like the broker's messageDelayLevel setting
export const DELAY_LEVELS: readonly Duration[] = Object.freeze([
  '1s', '5s', '10s', '30s', '1m', '2m', '3m', '4m', '5m', '6m', '7m', '8m', '9m', '10m', '20m', '30m', '1h', '2h',
]);

export const DEFAULT_DELAYS: readonly Seconds[] = DELAY_LEVELS.slice(2).map(toSeconds);

/** SQS hides a message for at most 12 hours, counted from its receive. */
export const LONGEST_DELAY: Seconds = 43_200;

export interface RetryOptions {
  /** How many retries follow the first attempt. Past the last delay, that delay repeats. */
  max?: number;
  /** The wait before each retry. The default is 16 levels, from 10 s to 2 h. */
  delays?: readonly Duration[];
  /** How long a message may go on failing with no attempt spent before it becomes a ticket. The default is 72 h. */
  outage?: Duration;
}

/** One delay per retry. */
export function retryDelays({ max, delays }: RetryOptions = {}): Seconds[] {
  const levels = delays?.map(toSeconds) ?? DEFAULT_DELAYS;
  return Array.from({ length: max ?? levels.length }, (_, retry) => levels[retry] ?? levels.at(-1) ?? 0);
}

const LONGEST_FREE_DELAY: Seconds = 600;

/** The wait after a key's nth free run in a row. It follows the default levels, since a policy may have none. */
export function freeRunDelay(count: number): Seconds {
  return Math.min(DEFAULT_DELAYS[count - 1] ?? LONGEST_FREE_DELAY, LONGEST_FREE_DELAY);
}

const SPARE_RECEIVES = 3;

/** The redrive count. In an ordered group a message is also received for each attempt of those before it. */
export function maxReceiveCount(retries: number, orderedBatchSize = 1): number {
  return (retries + 1 + SPARE_RECEIVES) * orderedBatchSize;
}

/** How long to hide a message when no attempt could be recorded, so its receive count is all that is known. */
export function receiveBackoff(receiveCount: number): Seconds {
  return Math.min(10 * 2 ** (receiveCount - 1), 300);
}
