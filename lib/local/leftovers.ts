import { createHook } from 'node:async_hooks';
import type { Log } from '../aws/log.ts';
import { currentScope } from '../lambda/consumer/run-scope.ts';
import { createDebuggableClock } from './debugger-pauses.ts';

/** A timer or a socket. Node has no public way to ask whether a timer has fired or was cleared. */
interface Handle {
  hasRef?(): boolean;
  _destroyed?: boolean;
}

/** In real time. A pool's open connections look like work too, so the wait must be short. */
const LONGEST_WAIT_MS = 1_000;
const POLL_MS = 10;

const isBusy = (handle: Handle): boolean => Boolean(handle.hasRef?.()) && !handle._destroyed;

/**
 * Runs a pipeline, and then waits for the timers and requests that its handlers left behind. Those may yet use `tx`,
 * and the report must show the ticket that a deployed function would open.
 */
export async function withLeftovers<Result>(log: Log, run: () => Promise<Result>): Promise<Result> {
  const handles: Handle[] = [];
  const hook = createHook({
    init(_id, _type, _trigger, resource: Handle) {
      if ('hasRef' in resource && currentScope()) handles.push(resource);
    },
  }).enable();
  try {
    const result = await run();
    const clock = createDebuggableClock(() => true);
    const end = clock.now() + LONGEST_WAIT_MS;
    while (handles.some(isBusy) && clock.now() < end) await clock.sleep(POLL_MS);
    if (handles.some(isBusy))
      log.warn(
        'A handler left a timer or a connection running. That is fine for a pool, but a write that follows is lost',
      );
    return result;
  } finally {
    hook.disable();
  }
}
