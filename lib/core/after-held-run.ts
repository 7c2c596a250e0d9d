import { clip } from './error-report.ts';
import { compensationEnded, conflicted, type Early, finished, type Held, opened, outlivesCommit } from './held.ts';
import type { Failure } from './queue-message.ts';
import { COMPENSATION_UNFINISHED } from './steps.ts';

const ALREADY_HANDLED = 'its key had been handled already';

/** `current` is the record as it is now, which others may have changed during the run. */
export function afterCommit(
  current: Held,
  outcome: 'handled' | 'duplicate',
  key: string | undefined,
  now: number,
): Held | undefined {
  const note = outcome === 'handled' ? 'handled' : ALREADY_HANDLED;
  return finished({ ...current, key: current.key ?? (key && clip(key, 256)) }, note, now);
}

export interface GivenUp {
  /** The record as it was when the run began. */
  ran: Held;
  failure: Failure;
  early?: Early;
  /** A ticket of this group holds up the messages behind it. */
  blocksLine: boolean;
}

export function afterGivingUp(
  current: Held,
  { ran, failure, early, blocksLine }: GivenUp,
  now: number,
): Held | undefined {
  if (current.status !== ran.status || current.replay?.id !== ran.replay?.id) return undefined;
  if (failure.reason === 'conflict') return conflicted(current, failure, now);
  if (failure.ticket) return finished(current, `a copy of ticket ${failure.ticket}`, now);
  // The compensation's end may not have reached the ticket. Noted later, it would seem to cover this run's steps.
  const lags = failure.afterCompensation && current.compensation?.status === 'pending';
  const caughtUp = (lags && compensationEnded(current, { status: 'done', at: now })) || current;
  const held = { ...caughtUp, inLine: ran.inLine && blocksLine };
  return opened(
    failure.error.name === COMPENSATION_UNFINISHED ? resumed(held, failure, now) : held,
    failure,
    now,
    early,
  );
}

/** A replay cannot run before the compensation has finished, so it gives one that was given up new retries. */
function resumed(held: Held, { compensable }: Failure, now: number): Held {
  const due = compensable && held.compensation?.status === 'failed';
  return due ? { ...held, compensation: { status: 'pending', at: now } } : held;
}

/** `end`: the compensation ran, or was given up with this failure, or found the key handled. */
export function afterCompensation(
  current: Held,
  end: 'compensated' | 'needless' | Failure,
  at: number,
): Held | undefined {
  if (end === 'compensated') {
    const failure = current.failure && { ...current.failure, steps: undefined };
    return compensationEnded({ ...current, failure }, { status: 'done', at });
  }
  if (end === 'needless') return finished(current, ALREADY_HANDLED, at);
  if (end.reason !== 'conflict') return compensationEnded(current, { status: 'failed', at, error: end.error });
  return outlivesCommit(current.failure) ? undefined : conflicted(current, end, at);
}
