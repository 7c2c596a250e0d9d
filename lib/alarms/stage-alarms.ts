import { formatSeconds } from '../core/duration.ts';
import { OUTBOX_GROUP } from '../core/held.ts';
import type { StageAlarmName } from '../topology/monitoring-settings.ts';
import type { Topology } from '../topology/topology.ts';
import type { AlarmSpec } from './alarm-spec.ts';
import { alertQueueName } from './alert-queue.ts';
import { functionSeries, ownSeries, queueSeries } from './series.ts';

/** Each takes the level that the settings allow, and gives nothing if the stage has no use for it. */
export function stageAlarmSpecs(topology: Topology): Record<StageAlarmName, (over: number) => AlarmSpec | undefined> {
  const { prefix, relay, supervisor, drain, notifier } = topology;
  // Not their age: SQS leaves a message out of that once it has been received three times.
  const unsent = Object.keys(topology.monitoring.channels).map((channel) => [
    `to_${channel}`,
    queueSeries(alertQueueName(prefix, channel), 'hidden'),
  ]);

  return {
    outboxStuck: (over) => ({
      title: `Outbox stuck for over ${formatSeconds(over)}`,
      signal: ownSeries(prefix, 'OutboxAge'),
      threshold: over,
      reported: true,
      evidence: { log: relay.name },
      next: ['doctor'],
    }),
    // Without the relay nobody reports the outbox's age.
    relaySilent: () => ({
      title: 'Outbox relay silent',
      signal: ownSeries(prefix, 'OutboxAge', {}, 'SampleCount'),
      evidence: { log: relay.name },
      next: ['doctor'],
    }),
    outboxTickets: (threshold) => ({
      title: 'The broker refused messages from the outbox',
      signal: ownSeries(prefix, 'OpenTickets', { group: OUTBOX_GROUP }),
      threshold,
      reported: true,
      evidence: { tickets: OUTBOX_GROUP },
      next: ['dlq', 'list', '--group', OUTBOX_GROUP],
    }),
    supervisorFailing: () => ({
      title: 'Supervisor failing',
      signal: ownSeries(prefix, 'SupervisorHeartbeat'),
      evidence: { log: supervisor.name },
      next: ['doctor'],
    }),
    drainRecursion: () => ({
      title: 'Lambda stopped a recursive loop through the drain',
      signal: functionSeries(drain.name, 'RecursiveInvocationsDropped'),
      threshold: 0,
      linger: 240,
      evidence: { log: drain.name },
      next: ['status'],
    }),
    alertsUndelivered: () => {
      if (unsent.length === 0) return undefined;
      return {
        title: 'A channel does not take alerts',
        signal: { expression: `MAX([${unsent.map(([id]) => id).join(', ')}])`, using: Object.fromEntries(unsent) },
        threshold: 0,
        linger: 120,
        evidence: { log: notifier.name },
        next: ['status'],
      };
    },
  };
}
