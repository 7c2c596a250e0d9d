import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../lib/core/clock.ts';

/**
 * A clock on which no real time passes. Every outside call sleeps for a random while, and one sleeper wakes at a
 * time, when all else is still. So the seed decides the order of everything.
 */
export function createScheduler(start: number) {
  let now = start;
  const sleepers = new Set<{ at: number; wake(): void }>();
  const clock: Clock = {
    now: () => now,
    sleep: (milliseconds, signal) =>
      new Promise((resolve) => {
        if (signal?.aborted) return resolve();
        const wake = () => {
          sleepers.delete(sleeper);
          signal?.removeEventListener('abort', wake);
          resolve();
        };
        const sleeper = { at: now + Math.max(0, Math.ceil(milliseconds)), wake };
        sleepers.add(sleeper);
        signal?.addEventListener('abort', wake);
      }),
  };

  async function run<T>(story: Promise<T>): Promise<T> {
    let ended = false;
    const end = () => {
      ended = true;
    };
    story.then(end, end);
    for (;;) {
      do await nextTurn();
      while (process.getActiveResourcesInfo().includes('Immediate'));
      if (ended) return story;
      let [next] = sleepers;
      for (const sleeper of sleepers) if (sleeper.at < next.at) next = sleeper;
      now = next.at;
      next.wake();
    }
  }
  return { clock, run };
}
