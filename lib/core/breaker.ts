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

export const RECENT_MS = 10 * SECOND_MS;
/** A quiet group needs long to reach its minimum, but must get there before the default retries run out. */
export const HORIZON_MS = 240 * MINUTE_MS;

/** Enough that chance does not open the breaker, and few enough that past successes do not keep it shut. */
export const fullWindow = ({ minimum }: BreakerPolicy): number => 10 * minimum;

/** The last ten seconds, or in a quiet group as far back as it takes to reach the minimum. */
export function recentWindow(newestFirst: Tally[], policy: BreakerPolicy, healthyAt: number, now: number): Tally {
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

export function trips({ total, failed }: Tally, { minimum, failureRate }: BreakerPolicy): boolean {
  return total >= minimum && failed / total > failureRate;
}
