// A debugger stops the whole process, and Node tells the process nothing about it. So a pause is recognised afterwards:
// the inspector is open, and the event loop has stood still. A handler that waits for ever leaves the loop turning.
import { url as inspectorUrl } from 'node:inspector';
import { isMainThread } from 'node:worker_threads';
import { type Clock, systemClock } from '../core/clock.ts';

const BEAT_MS = 50;
const SHORTEST_PAUSE_MS = 250;

let sleepers = 0;
let heartbeat: NodeJS.Timeout | undefined;
let lastBeat = 0;
let paused = 0;

/** A worker thread cannot see the inspector through which it is debugged. */
const mayBeDebugged = (): boolean => !isMainThread || inspectorUrl() !== undefined;

/** For how long a debugger has held the process while something slept. */
function pausedMs(): number {
  const now = performance.now();
  if (sleepers > 0 && now - lastBeat > SHORTEST_PAUSE_MS && mayBeDebugged()) paused += now - lastBeat;
  lastBeat = now;
  return paused;
}

/** Sleeps for real time, not counting that in which a debugger holds the process. */
export async function sleepWhileRunning(milliseconds: number, signal?: AbortSignal): Promise<void> {
  const running = (): number => performance.now() - pausedMs();
  const end = running() + milliseconds;
  if (sleepers++ === 0) heartbeat = setInterval(pausedMs, BEAT_MS).unref();
  let left = milliseconds;
  do {
    const before = paused;
    await systemClock.sleep(left, signal);
    left = pausedMs() > before ? end - running() : 0;
  } while (left > 0 && !signal?.aborted);
  if (--sleepers === 0) clearInterval(heartbeat);
}

/**
 * Real time, except that it stands still at a breakpoint, so that no timeout, lease or visibility runs out there.
 * It catches up once no function `isBusy`.
 */
export function createDebuggableClock(isBusy: () => boolean): Clock {
  let caughtUp = 0;
  return {
    now() {
      const total = pausedMs();
      if (!isBusy()) caughtUp = total;
      return systemClock.now() - Math.round(total - caughtUp);
    },
    sleep: sleepWhileRunning,
  };
}
