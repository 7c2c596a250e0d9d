import { MINUTE_MS, SECOND_MS } from './duration.ts';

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
}

/** A key's first run, with its error if it failed. */
export interface FirstRun {
  at: number;
  error?: string;
}

const RECENT_MS = 10 * SECOND_MS;
/** A quiet group needs long to reach its minimum, but must get there before the default retries run out. */
export const HORIZON_MS = 240 * MINUTE_MS;

/** Enough that chance does not open the breaker, and few enough that past successes do not keep it shut. */
const fullWindow = ({ minimum }: BreakerPolicy): number => 10 * minimum;

/** The last ten seconds, or in a quiet group as far back as it takes to reach the minimum. */
function recentWindow(newestFirst: Tally[], policy: BreakerPolicy, healthyAt: number, now: number): Tally {
  const window = { from: now, at: now, total: 0, failed: 0 };
  for (const tally of newestFirst) {
    const age = now - tally.at;
    const enough = age > RECENT_MS ? policy.minimum : fullWindow(policy);
    if (tally.at <= healthyAt || age > HORIZON_MS || window.total >= enough) break;
    window.total += tally.total;
    window.failed += tally.failed;
    if (tally.failed > 0) window.from = Math.min(window.from, tally.from);
  }
  return window;
}

function trips({ total, failed }: Tally, { minimum, failureRate }: BreakerPolicy): boolean {
  return total >= minimum && failed / total > failureRate;
}

/** Failures from before the group was last found healthy do not count, nor old successes beyond the minimum. */
export function stillCounting(runs: FirstRun[], policy: BreakerPolicy, healthyAt: number, now: number): FirstRun[] {
  const kept = runs.length - policy.minimum / 2;
  return runs
    .filter(({ at, error }, index) => (error ? at >= healthyAt : now - at <= RECENT_MS || index >= kept))
    .slice(-fullWindow(policy));
}

export interface Reading {
  /** The tally of this instance's runs. */
  own: Tally;
  /** That and the other instances' recent tallies. */
  window: Tally;
  /** Present if the breaker must open. */
  reasonToOpen?: string;
}

/** `shared`: the group's tallies, newest first. Only an instance that has seen a failure opens the breaker. */
export function readBreaker(
  runs: FirstRun[],
  shared: Tally[],
  policy: BreakerPolicy,
  healthyAt: number,
  now: number,
): Reading {
  const failures = runs.filter(({ error }) => error);
  const own = { from: failures[0]?.at ?? now, at: now, total: runs.length, failed: failures.length };
  const window = recentWindow([own, ...shared], policy, healthyAt, now);
  if (own.failed === 0 || !trips(window, policy)) return { own, window };
  const reasonToOpen = `${window.failed} of the last ${window.total} messages failed: ${failures.at(-1)?.error}`;
  return { own, window, reasonToOpen };
}
