import type { QueueTopology } from './group-topology.ts';
import type { Topology } from './topology.ts';

/** Wakes the relay when a timed message is due. It holds only rows' IDs, and a scheduled run makes up for a loss. */
export function timerQueue({ prefix, relay }: Pick<Topology, 'prefix' | 'relay'>): QueueTopology {
  return { name: `${prefix}-timer`, fifo: false, visibilityTimeout: relay.timeout, retention: 15 * 60 };
}

/** A flood of due messages must not take the account's concurrency from the consumers. */
export const TIMER_MAPPING = { batchSize: 10, maxConcurrency: 10 };
