import { setMaxListeners } from 'node:events';
import { WAIT_OVER } from '../../../core/clock.ts';

/** Work that ends with its parent, or earlier. */
export interface Task {
  /** Asks it to end. */
  end(): void;
  done: Promise<void>;
}

export function startTask(parent: AbortSignal, work: (stop: AbortSignal, end: () => void) => Promise<void>): Task {
  const stopping = new AbortController();
  const end = (): void => stopping.abort(WAIT_OVER);
  setMaxListeners(0, stopping.signal);
  parent.addEventListener('abort', end);
  if (parent.aborted) end();
  const done = work(stopping.signal, end).finally(() => {
    parent.removeEventListener('abort', end);
    end();
  });
  return { end, done };
}

/** The promise's result, or undefined as soon as the signal aborts. The work behind it goes on. */
export function unlessStopped<T>(stop: AbortSignal, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const abandon = (): void => resolve(undefined);
    stop.addEventListener('abort', abandon);
    if (stop.aborted) abandon();
    promise.then(resolve, reject).finally(() => stop.removeEventListener('abort', abandon));
  });
}
