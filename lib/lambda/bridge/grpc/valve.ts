import type { Clock } from '../../../core/clock.ts';
import { backoffMs } from '../backoff.ts';

/**
 * Keeps a pump from receiving what SQS would not take, since the broker dead-letters a message after 17 deliveries.
 *
 * A run starts `closed`. A passed check of the queue makes it `trial`, in which one message at a time is received.
 * Once SQS has taken that, it is `open`. A failed send closes it again.
 */
export interface Valve {
  state(): 'closed' | 'trial' | 'open';
  /** Checks the queue until the valve is no longer closed, or the signal aborts. */
  reopen(signal: AbortSignal): Promise<void>;
  record(outcome: 'sent' | 'failed'): void;
}

export function createValve(check: () => Promise<void>, clock: Clock, onError: (error: unknown) => void): Valve {
  let state: ReturnType<Valve['state']> = 'closed';
  let failures = 0;
  let checking: Promise<void> | undefined;

  async function checkOnce(signal: AbortSignal): Promise<void> {
    if (failures > 0) await clock.sleep(backoffMs(failures), signal);
    if (signal.aborted) return;
    try {
      await check();
      state = 'trial';
    } catch (error) {
      failures++;
      onError(error);
    }
  }

  return {
    state: () => state,
    async reopen(signal) {
      while (state === 'closed' && !signal.aborted) {
        checking ??= checkOnce(signal).finally(() => {
          checking = undefined;
        });
        await checking;
      }
    },
    record(outcome) {
      if (state === 'closed') return;
      failures = outcome === 'failed' ? failures + 1 : 0;
      state = outcome === 'failed' ? 'closed' : 'open';
    },
  };
}
