import type { Emit } from '../../aws/emf.ts';
import type { Log } from '../../aws/log.ts';
import { type ExpiredRange, queueName } from '../../core/broker-lag.ts';
import type { Clock } from '../../core/clock.ts';
import { hasSeveralSites } from '../../topology/group-topology.ts';
import type { LagWatch } from './lag-watch.ts';
import type { Pump } from './pump-plan.ts';

const EMIT_EVERY_MS = 10_000;

/** For a caller that shows progress. Neither hears of the pumps that read `%RETRY%` and `%DLQ%` topics. */
export interface PumpObserver {
  /** A receive ended, also an empty one. */
  onReceive?(group: string, topic: string, count: number): void;
  /** The pump goes on trying. */
  onError?(error: unknown): void;
}

/** A pump's log and metrics. */
export interface PumpReport {
  log: Log;
  received(count: number): void;
  bridged(count: number): void;
  expired(broker: string, queue: number, offsets: Omit<ExpiredRange, 'queue'>): void;
  failed(what: string, error: unknown): void;
  flush(): void;
}

export function createPumpReport(
  { group, source, reads }: Pump,
  run: { log: Log; emit: Emit; clock: Clock; observer: PumpObserver; onExpired: LagWatch['expired'] },
): PumpReport {
  const { site, topic } = source;
  const log = run.log.with({ group: group.group, site, topic });
  const observer = reads === 'topic' ? run.observer : {};
  const counts = { BridgeHeartbeat: 0, Bridged: 0, BridgeFailures: 0 };
  let emittedAt = -Infinity;

  function flush(): void {
    const values = Object.entries(counts).filter(([, count]) => count > 0);
    run.emit({ group: group.group, site: hasSeveralSites(group) ? site : undefined }, Object.fromEntries(values));
    counts.BridgeHeartbeat = counts.Bridged = counts.BridgeFailures = 0;
    emittedAt = run.clock.now();
  }
  function add(name: keyof typeof counts, count: number): void {
    counts[name] += count;
    if (run.clock.now() - emittedAt >= EMIT_EVERY_MS) flush();
  }

  return {
    log,
    flush,
    received(count) {
      // An answer about retries or dead letters must not hide that the group's own topic is silent.
      add('BridgeHeartbeat', reads === 'topic' ? 1 : 0);
      observer.onReceive?.(group.group, topic, count);
    },
    bridged: (count) => add('Bridged', count),
    expired: (broker, queue, offsets) =>
      run.onExpired(group.group, { queue: queueName(source, broker, queue), ...offsets }),
    failed(what, error) {
      log.error(what, { error });
      add('BridgeFailures', 1);
      observer.onError?.(error);
    },
  };
}
