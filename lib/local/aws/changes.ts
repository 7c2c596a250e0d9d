import { type Clock, WAIT_OVER } from '../../core/clock.ts';

/** Wakes long polls and pollers, so that nothing needs a polling timer. */
export interface Changes {
  announce(): void;
  /** Resolves at the next change, at the time `until`, or when the signal aborts. */
  next(until?: number, signal?: AbortSignal): Promise<void>;
}

export function createChanges(clock: Clock): Changes {
  const waiting = new Set<() => void>();
  return {
    announce() {
      for (const wake of waiting) wake();
    },
    next: (until, signal) =>
      new Promise((resolve) => {
        if (signal?.aborted) return resolve();
        const timer = until === undefined ? undefined : new AbortController();
        const wake = (): void => {
          waiting.delete(wake);
          signal?.removeEventListener('abort', wake);
          timer?.abort(WAIT_OVER);
          resolve();
        };
        waiting.add(wake);
        signal?.addEventListener('abort', wake);
        if (until !== undefined) void clock.sleep(Math.max(0, until - clock.now()), timer?.signal).then(wake);
      }),
  };
}
