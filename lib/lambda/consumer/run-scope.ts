import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { catchingStrays } from '../../core/stray-rejections.ts';
import type { ItemRead } from './item-reads.ts';

/** What one run of a handler has started, awaited or not. */
export interface RunScope {
  /** Its calls to `db`, `secret` and the SQL guard that are under way. */
  calls: Set<Promise<unknown>>;
  /** Undefined once the run is over. */
  reads?: ItemRead[];
  /** How many messages the code runs for, if it is a call of `handleBatch`. */
  messages?: number;
  /** Takes the error of a promise that nobody awaited, and keeps it from the process. */
  onRejection(error: unknown): true;
}

const scopes = new AsyncLocalStorage<RunScope>();

export const currentScope = (): RunScope | undefined => scopes.getStore();

/** Runs the code, and then waits for the calls that it did not await, and for what follows from them. */
export async function runInScope(scope: RunScope, code: () => Promise<void>): Promise<void> {
  await catchingStrays(scope.onRejection, () => scopes.run(scope, code));
  await awaitCalls(scope);
}

export async function awaitCalls(scope: RunScope): Promise<void> {
  // In a turn of the event loop, callbacks run and Node reports the promises that nobody awaited.
  for (await nextTurn(); scope.calls.size > 0; await nextTurn()) await Promise.all(scope.calls);
}

/** Makes the current run wait for a call. The result is a new promise, so that a failure still needs handling. */
export function joinRun<Result>(call: Promise<Result>): Promise<Result> {
  const calls = currentScope()?.calls;
  const ended: Promise<unknown> = Promise.allSettled([call]).then(() => calls?.delete(ended));
  calls?.add(ended);
  return call.then((result) => result);
}
