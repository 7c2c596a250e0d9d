import type { InvocationContext, Platform } from '../../aws/platform.ts';
import type { Topology } from '../../topology/topology.ts';
import { type PumpOptions, runPumps } from './run-pumps.ts';

/** For the last long poll, and then its sends and acknowledgements. */
const FINISH_MS = 30_000;

export interface BridgeEvent {
  /** From 0. Without it, the run carries every pump. */
  shard?: number;
  /** From 0. The copies of a shard divide the queues of a classic broker among them. */
  copy?: number;
}

export type BridgeHandler = (event: BridgeEvent, context: InvocationContext) => Promise<void>;

/** One run of the bridge. Its clients live only as long as the run, since the proxy forgets one that was frozen. */
export function createBridgeHandler(
  topology: Topology,
  platform: Platform,
  { signal, ...options }: Omit<PumpOptions, 'shard' | 'copy' | 'finish'> & { signal?: AbortSignal } = {},
): BridgeHandler {
  return async ({ shard, copy }, context) => {
    const finish = new AbortController();
    const timer = platform.clock
      .sleep(context.getRemainingTimeInMillis() - FINISH_MS, finish.signal)
      .then(() => finish.abort());
    try {
      await runPumps(topology, platform, signal, { ...options, shard, copy, finish: finish.signal });
    } finally {
      finish.abort();
      await timer;
    }
  };
}
