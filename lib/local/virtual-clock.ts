import { type Clock, WAIT_OVER } from '../core/clock.ts';
import { sleepWhileRunning } from './debugger-pauses.ts';

export interface VirtualClock extends Clock {
  /** Moves time forward, and wakes every sleeper that is due by then. */
  advanceTo(time: number): void;
}

/**
 * Time stands still until it is advanced. A sleep that nobody skips takes its real length and then moves the
 * clock, since nothing can tell a handler that hangs from one that is waiting for real I/O.
 */
export function createVirtualClock(start: number = Date.now()): VirtualClock {
  let now = start;
  const sleepers = new Map<AbortController, number>();

  const advanceTo = (time: number): void => {
    now = Math.max(now, time);
    for (const [sleeper, due] of sleepers) if (due <= now) sleeper.abort(WAIT_OVER);
  };
  return {
    now: () => now,
    advanceTo,
    async sleep(milliseconds, signal) {
      if (signal?.aborted) return;
      const due = now + milliseconds;
      const sleeper = new AbortController();
      const wake = (): void => sleeper.abort(WAIT_OVER);
      signal?.addEventListener('abort', wake);
      sleepers.set(sleeper, due);
      await sleepWhileRunning(milliseconds, sleeper.signal);
      sleepers.delete(sleeper);
      signal?.removeEventListener('abort', wake);
      if (!sleeper.signal.aborted) advanceTo(due);
    },
  };
}
