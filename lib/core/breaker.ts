import { MINUTE_MS, SECOND_MS } from './duration.ts';
import { clip } from './error-report.ts';

export interface BreakerPolicy {
  failureRate: number;
  minimum: number;
}

/** How some keys' first runs ended, between two times. */
export interface Tally {
  from: number;
  at: number;
  total: number;
  failed: number;
  /** That of the latest failure. */
  error?: string;
}

/** A key's first run, with its error if it failed. */
export interface FirstRun {
  startedAt: number;
  at: number;
  error?: string;
}

const RECENT_MS = 10 * SECOND_MS;
/** A quiet group needs long to reach its minimum, but must get there before the default retries run out. */
export const HORIZON_MS = 240 * MINUTE_MS;

/** Enough that chance does not open the breaker, and few enough that past successes do not keep it shut. */
const fullWindow = ({ minimum }: BreakerPolicy): number => 10 * minimum;

/** The sum of some tallies, and when the latest with a failure was taken. */
type Window = Tally & { failedAt: number };

export function tallyOf(runs: FirstRun[], now: number): Tally {
  const failures = runs.filter(({ error }) => error);
  const from = failures.reduce((earliest, { startedAt }) => Math.min(earliest, startedAt), now);
  const error = failures.at(-1)?.error;
  return { from, at: now, total: runs.length, failed: failures.length, error: error && clip(error, 300) };
}

/** The last ten seconds, or in a quiet group as far back as it takes to reach the minimum. */
export function recentWindow(newestFirst: Tally[], policy: BreakerPolicy, healthyAt: number, now: number): Window {
  const window: Window = { from: now, at: now, total: 0, failed: 0, failedAt: 0 };
  for (const [index, tally] of newestFirst.entries()) {
    const age = now - tally.at;
    const enough = age > RECENT_MS ? policy.minimum : fullWindow(policy);
    // Tallies of one moment come in any order, so they count together.
    const full = window.total >= enough && tally.at !== newestFirst[index - 1]?.at;
    if (tally.at <= healthyAt || age > HORIZON_MS || full) break;
    window.total += tally.total;
    window.failed += tally.failed;
    if (tally.failed === 0) continue;
    window.from = Math.min(window.from, tally.from);
    window.failedAt ||= tally.at;
    window.error ??= tally.error;
  }
  return window;
}

const mostFail = ({ total, failed }: Tally, { failureRate }: BreakerPolicy): boolean => failed / total > failureRate;

export function reasonToOpen(window: Tally, policy: BreakerPolicy): string | undefined {
  if (window.total < policy.minimum || !mostFail(window, policy)) return undefined;
  // A tally of the first release has no error.
  return `${window.failed} of the last ${window.total} messages failed${window.error ? `: ${window.error}` : ''}`;
}

/** The time of the latest failure, if they come at a rate that will open the breaker once there are enough. */
export function leaningAt(window: Window, policy: BreakerPolicy): number | undefined {
  return mostFail(window, policy) ? window.failedAt : undefined;
}

/** Failures from before the group was last found healthy do not count, nor old successes beyond the minimum. */
export function stillCounting(runs: FirstRun[], policy: BreakerPolicy, healthyAt: number, now: number): FirstRun[] {
  const kept = runs.length - policy.minimum / 2;
  return runs
    .filter(({ at, error }, index) => (error ? at >= healthyAt : now - at <= RECENT_MS || index >= kept))
    .slice(-fullWindow(policy));
}

/**
 * What an instance does with its tally. While nothing fails, nothing is written. A tally that could open the breaker
 * is written at once, since the instance may never be called again, and then all are read. Only a busy group, where
 * a few runs decide nothing, saves its tallies up.
 */
export function sharing(
  own: Tally,
  window: Tally,
  policy: BreakerPolicy,
  sinceSharedMs: number,
): 'keep' | 'write' | 'write-and-judge' {
  if (own.total === 0 || window.failed === 0) return 'keep';
  if (own.failed === 0) {
    if (window.total - own.total < policy.minimum && mostFail(window, policy)) return 'write-and-judge';
    return sinceSharedMs < 5 * SECOND_MS ? 'keep' : 'write';
  }
  const busy = window.total >= fullWindow(policy) && !mostFail(window, policy);
  return busy && sinceSharedMs < SECOND_MS ? 'keep' : 'write-and-judge';
}
