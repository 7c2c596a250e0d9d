/** The one source of time, so that tests and local runs can skip the waiting. */
export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Resolves after the delay, or as soon as the signal aborts. It never rejects. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

/** A reason to abort a sleep with. Without one, each abort builds a DOMException and its stack. */
export const WAIT_OVER = 'The wait is over.';

/** The promise's result, or undefined once the time is up. The work behind it goes on. */
export function within<T>(clock: Clock, milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  const over = new AbortController();
  const late = clock.sleep(milliseconds, over.signal).then(() => undefined);
  return Promise.race([promise, late]).finally(() => over.abort(WAIT_OVER));
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (milliseconds, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, milliseconds);
      signal?.addEventListener('abort', wake);
    }),
};
