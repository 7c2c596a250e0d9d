import type { Clock } from '../../core/clock.ts';
import { backoffMs } from './backoff.ts';

/**
 * Keeps a pump from receiving what SQS would not take, since the broker dead-letters a message after 17 deliveries.
 *
 * A run starts `closed`. An answer to a probe makes it `trial`, in which one message at a time is received. Once SQS
 * has taken that, it is `open`. A failed send closes it again.
 */
export interface Valve {
  state(): 'closed' | 'trial' | 'open';
  /** Probes until the valve is no longer closed, or the signal aborts. */
  reopen(signal: AbortSignal): Promise<void>;
  record(outcome: 'sent' | 'failed'): void;
}

export function createValve(probe: () => Promise<void>, clock: Clock, onError: (error: unknown) => void): Valve {
  let state: ReturnType<Valve['state']> = 'closed';
  let failures = 0;
  let probing: Promise<void> | undefined;

  async function probeOnce(signal: AbortSignal): Promise<void> {
    if (failures > 0) await clock.sleep(backoffMs(failures), signal);
    if (signal.aborted) return;
    try {
      await probe();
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
        probing ??= probeOnce(signal).finally(() => {
          probing = undefined;
        });
        await probing;
      }
    },
    record(outcome) {
      if (state === 'closed') return;
      failures = outcome === 'failed' ? failures + 1 : 0;
      state = outcome === 'failed' ? 'closed' : 'open';
    },
  };
}
