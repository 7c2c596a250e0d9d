import { type Budget, withFailure } from './attempts.ts';
import type { Seconds } from './duration.ts';
import { reportError } from './error-report.ts';
import { DependencyError, isHandlersMistake, PermanentError, RetryLater, Unwritable } from './errors.ts';
import type { Early } from './held.ts';
import type { Job } from './job.ts';
import type { Failure } from './queue-message.ts';
import { LONGEST_DELAY } from './retry-levels.ts';
import { RefusedMove } from './state-machine.ts';

interface GivingUp {
  reason: Failure['reason'];
  /** False if nothing shows that the message is at fault. */
  compensable: boolean;
  /** What an overdue message still waits for. */
  early?: Early;
}

export type AfterFailure = { budget: Budget } & (
  | { action: 'retry'; delay: Seconds }
  /** Not the message's fault, so no attempt is spent. */
  | { action: 'wait'; delay: Seconds }
  | ({ action: 'give-up' } & GivingUp)
);

/** Short enough that the message is back for the supervisor's next probe. */
const OUTAGE_DELAY: Seconds = 30;

export function afterFailure(
  { delays, replay }: Pick<Job, 'delays' | 'replay'>,
  before: Budget,
  error: unknown,
  inOutage: boolean,
): AfterFailure {
  const permanent = error instanceof PermanentError;
  const free = !permanent && (inOutage || error instanceof DependencyError);
  const budget = withFailure(before, reportError(error), free);
  if (permanent) return { budget, action: 'give-up', ...givingUp(error) };
  if (free) return { budget, action: 'wait', delay: OUTAGE_DELAY };
  const delay = delays[before.spent];
  // A replay has one attempt, and one failure is no ground for a refund.
  if (delay === undefined)
    return {
      budget,
      action: 'give-up',
      reason: 'exhausted',
      compensable: !replay && !isHandlersMistake(error),
    };
  return { budget, action: 'retry', delay: error instanceof RetryLater ? Math.min(error.delay, LONGEST_DELAY) : delay };
}

function givingUp(error: PermanentError): GivingUp {
  if (!(error instanceof RefusedMove)) return { reason: 'permanent', compensable: !(error instanceof Unwritable) };
  const { verdict } = error;
  if (verdict.why === 'overdue') return { reason: 'overdue', compensable: false, early: verdict.early };
  return { reason: 'impossible', compensable: verdict.why === 'impossible' };
}
