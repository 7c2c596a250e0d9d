import { type BreakerView, type Budget, duringOutage, giveUpAt, withFailure, withFreeRun } from './attempts.ts';
import { formatSeconds, MINUTE_MS, SECOND_MS } from './duration.ts';
import { type ErrorReport, reportError } from './error-report.ts';
import { isHandlersMistake, OwnTrouble, PermanentError, RetryLater, Unwritable } from './errors.ts';
import type { Early } from './held.ts';
import type { KeyedJob } from './job.ts';
import type { LastFailure } from './marker.ts';
import { hasDependencyError, isOutageError } from './outage-error.ts';
import type { Failure } from './queue-message.ts';
import { freeRunDelay } from './retry-levels.ts';
import { RefusedMove } from './state-machine.ts';

/**
 * Whose failure it is.
 *
 *                  spends an attempt    counts for the breaker
 *   permanent      gives up at once     no
 *   asked          yes                  no        the handler threw RetryLater
 *   plain          yes                  yes       also a timeout after the run's full time
 *   outage         no                   yes       a service was unreachable or overloaded
 *   dependency     no                   opens it  the handler threw DependencyError
 *   ours           no                   no        our own call failed, or the run started late and timed out
 *
 * No run spends an attempt once the breaker has opened over it.
 */
export type Cause = 'permanent' | 'asked' | 'plain' | 'outage' | 'dependency' | 'ours';

/** `cutShort`: the deadline came, and the run had not had its full time. */
export function causeOf(error: unknown, cutShort: boolean): Cause {
  if (error instanceof PermanentError) return 'permanent';
  if (error instanceof RetryLater) return 'asked';
  if (error instanceof OwnTrouble || cutShort) return 'ours';
  if (hasDependencyError(error)) return 'dependency';
  return isOutageError(error) ? 'outage' : 'plain';
}

export interface Failed {
  error: unknown;
  cause: Cause;
  /** The handler is still running, and nothing else may happen to its key before then. */
  runsUntil?: number;
}

interface GivingUp extends Omit<LastFailure, 'patienceMs'> {
  reason: Failure['reason'];
  /** What an overdue message still waits for. */
  early?: Early;
}

export type AfterFailure = { budget: Budget } & (
  | { action: 'retry'; until: number }
  /** Not the message's fault, so no attempt is spent. */
  | { action: 'wait'; until: number }
  /** That was its last attempt, but it is too soon to give it up. */
  | { action: 'await-verdict'; until: number; lastFailure: LastFailure }
  | ({ action: 'give-up' } & GivingUp)
);

type Policy = Pick<KeyedJob, 'delays' | 'replay' | 'outageLimit'>;

export function afterFailure(
  job: Policy,
  before: Budget,
  failed: Failed,
  view: BreakerView,
  now: number,
): AfterFailure {
  const { error, cause, runsUntil = now } = failed;
  const report = reportError(error);
  if (error instanceof PermanentError)
    return { budget: withFailure(before, report, false), action: 'give-up', error: report, ...givingUp(error) };
  const told = { ...before, breaker: breakerAfter(before, cause) };
  const after = (delay: number): number =>
    Math.max(now + (error instanceof RetryLater ? error.delay : delay) * SECOND_MS, runsUntil);

  const inOutage = view.state === 'open' || duringOutage(now, view.outages);
  if (inOutage || (cause !== 'plain' && cause !== 'asked')) {
    const budget = withFreeRun(told, report, view, now);
    // The operator is waiting for the result, and can replay it again.
    if (job.replay && cause !== 'ours' && runsUntil <= now)
      return { budget, action: 'give-up', reason: 'exhausted', compensable: false, error: report };
    if (!hasHadItsFreeRuns(job, budget) || runsUntil > now)
      return { budget, action: 'wait', until: after(freeRunDelay(budget.freeRuns.count)) };
    return { budget, action: 'give-up', reason: 'exhausted', compensable: false, error: stillFailing(job, report) };
  }

  const budget = withFailure(told, report, false);
  const delay = job.delays[before.spent];
  if (delay !== undefined) return { budget, action: 'retry', until: after(delay) };
  // A replay has one attempt, and one failure is no ground for a refund.
  const compensable = !job.replay && !isHandlersMistake(error);
  const patienceMs = MINUTE_MS + now - (before.attempts.at(-1)?.at ?? now);
  const lastFailure = { error: report, compensable, patienceMs };
  const until = Math.max(job.replay || cause === 'asked' ? now : giveUpAt(budget, now, patienceMs, view), runsUntil);
  if (until > now) return { budget, action: 'await-verdict', until, lastFailure };
  return { budget, action: 'give-up', reason: 'exhausted', ...lastFailure };
}

export function hasHadItsFreeRuns({ outageLimit }: Policy, { freeRuns }: Budget): boolean {
  return (freeRuns?.forMs ?? 0) >= outageLimit * SECOND_MS;
}

function breakerAfter({ breaker }: Budget, cause: Cause): Budget['breaker'] {
  if (cause === 'dependency') return 'opened';
  return breaker ?? (cause === 'ours' ? undefined : 'counted');
}

function stillFailing({ outageLimit }: Policy, error: ErrorReport): ErrorReport {
  return { ...error, message: `Still failing after ${formatSeconds(outageLimit)} of free runs: ${error.message}` };
}

function givingUp(error: PermanentError): Omit<GivingUp, 'error'> {
  if (!(error instanceof RefusedMove)) return { reason: 'permanent', compensable: !(error instanceof Unwritable) };
  const { verdict } = error;
  if (verdict.why === 'overdue') return { reason: 'overdue', compensable: false, early: verdict.early };
  return { reason: 'impossible', compensable: verdict.why === 'impossible' };
}
