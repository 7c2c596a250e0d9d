import { setMaxListeners } from 'node:events';
import { createEmitter } from '../../aws/emf.ts';
import { createLog } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import { openBatchSender } from '../../store/batch-sender.ts';
import { createBodyStore } from '../../store/body-store.ts';
import type { Topology } from '../../topology/topology.ts';
import { createByteBudget } from './byte-budget.ts';
import { runClassicPump } from './classic/pump.ts';
import { createDestination } from './destination.ts';
import { runGrpcPump } from './grpc/pump.ts';
import { createLagWatch } from './lag-watch.ts';
import { planPumps } from './pump-plan.ts';
import { createPumpReport, type PumpObserver } from './pump-report.ts';
import { openSources, type Sources } from './sources.ts';

/** A body is copied several times on its way, and the copies wait for the garbage collector. */
const BUDGET_BYTES_PER_MB = (1024 * 1024) / 16;

export interface PumpOptions extends PumpObserver {
  /** Without it, the pumps of all shards run. */
  shard?: number;
  /** Which of the shard's copies this is, from 0. Without it, the run may take every queue of a classic broker. */
  copy?: number;
  /** Ends the run gently: no receive starts, and those in flight are seen through. */
  finish?: AbortSignal;
  /** Replaces RocketMQ. */
  sources?: Partial<Sources>;
}

/** Bridges until the signal aborts, which cancels the receives in flight. It never rejects over a broker or SQS. */
export async function runPumps(
  topology: Topology,
  platform: Platform,
  signal: AbortSignal | undefined,
  options: PumpOptions = {},
): Promise<void> {
  const { clock } = platform;
  const { shard, copy, finish } = options;
  const cancel = signal && AbortSignal.any([signal]);
  const stop = AbortSignal.any([signal, finish].filter((given) => given !== undefined));
  setMaxListeners(0, stop, cancel ?? stop);

  const log = createLog(platform.write, clock);
  const emit = createEmitter(platform, topology.prefix);
  const stores = { sender: openBatchSender(platform), bodies: createBodyStore(platform), clock };
  const budget = createByteBudget(topology.bridge.memory * BUDGET_BYTES_PER_MB);
  const sources = { ...openSources(topology, platform, log), ...options.sources };
  const lag = createLagWatch(topology, platform, { sources, log, emit, stop });
  const reporting = { log, clock, emit, observer: options, onExpired: lag.expired };
  const openReceiver: Sources['openReceiver'] = async (source) => {
    await lag.beforeReceiving(source);
    return sources.openReceiver(source);
  };
  const share = copy === undefined ? { copy: 0, copies: 1 } : { copy, copies: topology.bridge.copies };
  const pumps = planPumps(topology, shard).map((pump) => {
    const destination = createDestination(pump, stores);
    const run = { pump, destination, report: createPumpReport(pump, reporting), budget, clock, stop };
    if (pump.protocol === 'grpc') return runGrpcPump({ ...run, cancel, openReceiver });
    const startTime = (): Promise<number> => sources.startTime(pump.source);
    return runClassicPump({ ...run, share, reader: sources.readerFor(pump.source), startTime });
  });
  const chores = [!shard && answerCheckBacks(topology, platform, stop), !shard && !copy && lag.keepMeasuring()];
  await Promise.all([...pumps, ...chores]).finally(sources.close);
  await lag.settled();
}

/** Loaded only where it is needed, since it brings the DynamoDB client. */
async function answerCheckBacks(topology: Topology, platform: Platform, stop: AbortSignal): Promise<void> {
  if (topology.transactionalTopics.length === 0) return;
  await (await import('./check-backs.ts')).answerCheckBacks(topology, platform, stop);
}
