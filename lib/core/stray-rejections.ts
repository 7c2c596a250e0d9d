import { AsyncLocalStorage } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';

/** Takes the error of a promise that nobody awaited. True keeps it from outer listeners, and from the process's. */
type Listener = (error: unknown) => boolean;

const OWNER = Symbol('splashdown.owner');
type Owned = Promise<unknown> & { [OWNER]?: Listener };

const listeners = new AsyncLocalStorage<Listener>();
let ownEmit: unknown;

/** Runs code, and tells the listener when a promise that the code made, however much later, fails unhandled. */
export function catchingStrays<Result>(listener: Listener, code: () => Result): Result {
  if (ownEmit === undefined) promiseHooks.onInit(markOwner);
  // Libraries that wrap it too put back what they found.
  if (process.emit !== ownEmit) wrapEmit();
  const outer = listeners.getStore();
  return listeners.run((error) => listener(error) || Boolean(outer?.(error)), code);
}

/** Node 24 reports a rejection in the context that rejected it. For a pooled socket, that is another message's. */
function markOwner(promise: Owned): void {
  const listener = listeners.getStore();
  if (listener) promise[OWNER] = listener;
}

/** Lambda's own listener ends the process with no key in its report, and a second listener could not stop it. */
function wrapEmit(): void {
  const emit = process.emit.bind(process) as (event: string, ...details: unknown[]) => boolean;
  process.emit = ((event: string, ...details: unknown[]): boolean => {
    const [error, promise] = details as [unknown, Owned | undefined];
    return (event === 'unhandledRejection' && promise?.[OWNER]?.(error)) || emit(event, ...details);
  }) as typeof process.emit;
  ownEmit = process.emit;
}
