import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import { type Clock, WAIT_OVER } from '../../../core/clock.ts';

/** Stands for a function's process. Its code cannot be stopped, so all that the code waits for stays pending. */
export interface Instance {
  /** Aborts when the instance dies, with the cause. */
  life: AbortSignal;
  kill(cause: Error): void;
  /** Runs code as this instance, with all that the code goes on to start. */
  enter<Result>(code: () => Result): Result;
}

const running = new AsyncLocalStorage<Instance>();
const NEVER_ABORTS = new AbortController().signal;
setMaxListeners(0, NEVER_ABORTS);

export function createInstance(): Instance {
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  const instance: Instance = {
    life: life.signal,
    kill: (cause) => life.abort(cause),
    enter: (code) => running.run(instance, code),
  };
  return instance;
}

/** The instance whose code is calling, if any is. */
export function caller(): Instance | undefined {
  return running.getStore();
}

export function never(): Promise<never> {
  return new Promise(() => {});
}

/** Aborts as soon as one of the signals does. Unlike AbortSignal.any, it leaves nothing on a long-lived signal. */
export function untilEither<Result>(
  [one, other]: [AbortSignal | undefined, AbortSignal | undefined],
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  // A signal is slow to make, and most calls have at most one.
  if (!one || !other) return work(one ?? other ?? NEVER_ABORTS);
  const either = new AbortController();
  const abort = (): void => either.abort(WAIT_OVER);
  if (one.aborted || other.aborted) abort();
  for (const signal of [one, other]) signal.addEventListener('abort', abort);
  return work(either.signal).finally(() => {
    for (const signal of [one, other]) signal.removeEventListener('abort', abort);
  });
}

export function mortalClock(clock: Clock): Clock {
  return {
    now: () => clock.now(),
    async sleep(milliseconds, signal) {
      const life = caller()?.life;
      await untilEither([life, signal], (either) => clock.sleep(milliseconds, either));
      if (life?.aborted) await never();
    },
  };
}
