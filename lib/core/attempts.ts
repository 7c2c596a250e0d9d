import { MINUTE_MS } from './duration.ts';
import { clip, type ErrorReport } from './error-report.ts';
import type { Outage } from './group-state.ts';
import type { Attempt } from './queue-message.ts';

/** A key's attempts, and how many of them count against the retry policy. */
export interface Budget {
  spent: number;
  attempts: Attempt[];
  /** The free runs since the last spent attempt: how many, for how long in all, and when the latest failed. */
  freeRuns?: { count: number; forMs: number; at: number };
  /** What the key's failures have done to the breaker. Each happens at most once. */
  breaker?: 'counted' | 'opened';
}

/** What a consumer knows of its group's breaker when it judges a run. */
export interface BreakerView {
  outages: Outage[];
  /** When the group last began to run again. */
  resumedAt: number;
  /** `off`: it counts no failures. */
  state: 'off' | 'closed' | 'open';
  /** The time of the latest failure, if most recent runs have failed but they are still too few to open it. */
  leaningAt?: number;
  /** How long a crash can keep its batch away, and so how far apart the crashes of an outage can show. */
  crashGapMs: number;
}

export const NO_ATTEMPTS: Budget = { spent: 0, attempts: [] };

const HISTORY_LIMIT = 50;
/** Longer than any back-off of a free run. The rest of a gap was spent in a backlog, and shows nothing. */
const LONGEST_GAP_MS = 15 * MINUTE_MS;

export function budgetOf({ spent, attempts, freeRuns, breaker }: Budget): Budget {
  return { spent, attempts, freeRuns, breaker };
}

/** No run of this key has told the breaker anything yet. */
export const isUntried = ({ spent, breaker }: Budget): boolean => spent === 0 && !breaker;

export function withAttempt(budget: Budget, at: number): Budget {
  const all = [...budget.attempts, { at }];
  // A long outage adds free attempts without end, so they are forgotten first. The very first always stays.
  const oldestFree = all.findIndex(({ free }, index) => free && index > 0);
  return { ...budget, attempts: all.length > HISTORY_LIMIT ? all.toSpliced(Math.max(oldestFree, 1), 1) : all };
}

/** Records how the latest attempt failed. */
export function withFailure(budget: Budget, { name, message }: ErrorReport, free: boolean): Budget {
  const error = clip(name === 'Error' ? message : `${name}: ${message}`, 200);
  const failed = budget.attempts.slice(-1).map(({ at }) => (free ? { at, error, free } : { at, error }));
  const attempts = [...budget.attempts.slice(0, -1), ...failed];
  return free ? { ...budget, attempts } : { ...budget, attempts, spent: budget.spent + 1, freeRuns: undefined };
}

/** Records a failure that spends no attempt, and the time since the one before, unless the group was stopped. */
export function withFreeRun(
  budget: Budget,
  error: ErrorReport,
  view: BreakerView,
  now: number,
): Required<Pick<Budget, 'freeRuns'>> & Budget {
  const { count = 0, forMs = 0, at = now } = budget.freeRuns ?? {};
  const gap = view.state === 'open' ? 0 : Math.min(Math.max(now - Math.max(at, view.resumedAt), 0), LONGEST_GAP_MS);
  return { ...withFailure(budget, error, true), freeRuns: { count: count + 1, forMs: forMs + gap, at: now } };
}

export function duringOutage(at: number, outages: Outage[]): boolean {
  return outages.some(({ from, until = Number.POSITIVE_INFINITY }) => at >= from && at < until);
}

/** Older failures belong to a message that was given up. */
function spentAttempts({ spent, attempts }: Budget): Attempt[] {
  return spent > 0 ? attempts.filter(({ error, free }) => error && !free).slice(-spent) : [];
}

/** Gives back the attempts that, as it turned out, failed in an outage. */
export function refunded(budget: Budget, outages: Outage[]): Budget {
  const refunds = new Set(spentAttempts(budget).filter(({ at }) => duringOutage(at, outages)));
  return {
    ...budget,
    spent: budget.spent - refunds.size,
    attempts: budget.attempts.map((attempt) => (refunds.has(attempt) ? { ...attempt, free: true } : attempt)),
  };
}

/**
 * When a message with no attempts left may be given up. Until then, the breaker may yet open over its failures.
 * `failedAt` is when the last of them was recorded.
 */
export function giveUpAt(budget: Budget, failedAt: number, patienceMs: number, view: BreakerView): number {
  if (view.state === 'off') return failedAt;
  const [, second] = spentAttempts(budget);
  const firstEndedBy = second?.at ?? failedAt;
  return Math.max(firstEndedBy, view.leaningAt ?? 0) + patienceMs;
}
