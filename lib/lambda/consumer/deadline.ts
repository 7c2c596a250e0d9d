import { setMaxListeners } from 'node:events';
import type { InvocationContext } from '../../aws/platform.ts';
import { type Clock, WAIT_OVER } from '../../core/clock.ts';
import { SECOND_MS } from '../../core/duration.ts';

export interface Deadline {
  /** Fires while there is still time to record a failure. */
  signal: AbortSignal;
  /** Resolves when the handlers have had their chance to obey the signal. */
  overrun: Promise<'overrun'>;
  /** When nothing of this invocation can still be running. */
  leaseUntil: number;
  /** Whether half of the time is left. With less, a run would likely be wasted. */
  hasTime(): boolean;
  /** How long Splashdown's own work may hold a run up before its timeout is no longer its own fault. */
  slackMs: number;
  /** Says that the batch's messages start now. */
  begin(): void;
  /** Whether a run that starts now has had to wait since then, apart from the time that it took to decode its body. */
  isLate(decodeMs: number): boolean;
  /** Whether `overrun` has come, so that only failures can still be recorded. */
  isOver(): boolean;
  stop(): void;
}

/** For every middy chain: its own timeout leaves no time to record a failure, and runs on the system clock. */
export const NO_EARLY_TIMEOUT = { timeoutEarlyInMillis: 0 };

/** Other instances compare the lease with their own clocks. */
const CLOCK_SKEW_MS = 5 * SECOND_MS;

export function startDeadline(clock: Clock, context: InvocationContext, timeoutMs: number): Deadline {
  const remaining = (): number => context.getRemainingTimeInMillis();
  const reserve = Math.min(timeoutMs / 4, 3 * SECOND_MS);
  const slackMs = Math.min(SECOND_MS, timeoutMs / 4);
  const fired = new AbortController();
  const stopped = new AbortController();
  setMaxListeners(0, fired.signal);
  let remainingAtBeginning = remaining();

  const overrun = new Promise<'overrun'>((resolve) => {
    void (async () => {
      await clock.sleep(Math.max(0, remaining() - reserve), stopped.signal);
      if (stopped.signal.aborted) return;
      fired.abort(
        new DOMException(`The handler ran into the function's timeout of ${timeoutMs / 1_000} s.`, 'TimeoutError'),
      );
      await clock.sleep(reserve / 3, stopped.signal);
      if (!stopped.signal.aborted) resolve('overrun');
    })();
  });
  return {
    signal: fired.signal,
    overrun,
    slackMs,
    leaseUntil: clock.now() + remaining() + CLOCK_SKEW_MS,
    hasTime: () => remaining() - reserve >= (timeoutMs - reserve) / 2,
    begin() {
      remainingAtBeginning = remaining();
    },
    // A claim takes a moment even for the first message.
    isLate: (decodeMs) => remainingAtBeginning - remaining() - decodeMs > slackMs,
    isOver: () => remaining() <= (2 * reserve) / 3,
    stop: () => stopped.abort(WAIT_OVER),
  };
}
