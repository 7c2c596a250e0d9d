import { setMaxListeners } from 'node:events';
import { createEmitter } from '../../aws/emf.ts';
import { createLog, type Log } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import { connectionTo } from '../../rocketmq/connection.ts';
import type { OpenReceiver } from '../../rocketmq/delivery.ts';
import { openBatchSender } from '../../store/batch-sender.ts';
import { createBodyStore } from '../../store/body-store.ts';
import type { BrokerSettings } from '../../topology/settings.ts';
import type { Topology } from '../../topology/topology.ts';
import { createByteBudget } from './byte-budget.ts';
import { createDestination } from './destination.ts';
import { runPump } from './pump.ts';
import { planPumps } from './pump-plan.ts';
import { createPumpReport, type PumpObserver } from './pump-report.ts';

/** A body is copied several times on its way, and the copies wait for the garbage collector. */
const BUDGET_BYTES_PER_MB = (1024 * 1024) / 16;

export interface PumpOptions extends PumpObserver {
  /** Without it, the pumps of all shards run. */
  shard?: number;
  /** Ends the run gently: no receive starts, and those in flight are seen through. */
  finish?: AbortSignal;
  /** Replaces RocketMQ. */
  openReceiver?: OpenReceiver;
}

/** Bridges until the signal aborts, which cancels the receives in flight. It never rejects over a broker or SQS. */
export async function runPumps(
  topology: Topology,
  platform: Platform,
  signal: AbortSignal | undefined,
  options: PumpOptions = {},
): Promise<void> {
  const { clock } = platform;
  const { shard, finish } = options;
  const cancel = signal && AbortSignal.any([signal]);
  const stop = AbortSignal.any([signal, finish].filter((given) => given !== undefined));
  setMaxListeners(0, stop, cancel ?? stop);

  const log = createLog(platform.write, clock);
  const reporting = { log, clock, emit: createEmitter(platform, topology.prefix), observer: options };
  const stores = { sender: openBatchSender(platform), bodies: createBodyStore(platform), clock };
  const budget = createByteBudget(topology.bridge.memory * BUDGET_BYTES_PER_MB);
  const openReceiver = options.openReceiver ?? (await brokerReceivers(topology, platform, log));
  const pumps = planPumps(topology, shard).map((pump) => {
    const destination = createDestination(pump.queue.name, stores);
    const report = createPumpReport(pump, reporting);
    return runPump({ pump, destination, report, budget, clock, stop, cancel, openReceiver });
  });
  await Promise.all([...pumps, !shard && answerCheckBacks(topology, platform, stop)]);
}

async function brokerReceivers({ brokers }: Topology, { readSecret }: Platform, log: Log): Promise<OpenReceiver> {
  const { openReceiver } = await import('../../rocketmq/grpc/receiver.ts');
  return async (source) => {
    const connection = connectionTo(brokers[source.site] as BrokerSettings, readSecret);
    const receiver = await openReceiver(connection, source);
    const { group, site, topic } = source;
    const [nearest] = connection.endpoints;
    if (receiver.endpoint !== nearest)
      log.warn('The bridge failed over', { group, site, topic, from: nearest, to: receiver.endpoint });
    return receiver;
  };
}

/** Loaded only where it is needed, since it brings the DynamoDB client. */
async function answerCheckBacks(topology: Topology, platform: Platform, stop: AbortSignal): Promise<void> {
  if (topology.transactionalTopics.length === 0) return;
  await (await import('./check-backs.ts')).answerCheckBacks(topology, platform, stop);
}
