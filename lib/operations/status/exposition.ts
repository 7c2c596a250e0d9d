import { alarmsOf } from '../../alarms/alarms.ts';
import { isMeasured } from '../../topology/measured-sites.ts';
import type { Topology } from '../../topology/topology.ts';
import type { GroupOverview } from '../results.ts';
import type { Activity } from './cloudwatch.ts';
import { deadLettersOf, type Snapshot, viewOf } from './snapshot.ts';

type Sample = [labels: Record<string, string | number>, value: number | boolean | undefined];

/** The snapshot in Prometheus's text format. All are gauges. */
export function exposition(topology: Topology, snapshot: Snapshot): string {
  const view = viewOf(snapshot);
  const stored = (value: (group: GroupOverview) => Sample[1]): Sample[] =>
    snapshot.groups.map((row) => [{ group: row.group }, value(row)]);
  const recent = (field: keyof Activity, absent?: number): Sample[] =>
    Object.entries(view?.activity ?? {}).map(([group, activity]) => [{ group }, activity[field] ?? absent]);
  const measured = new Set(topology.groups.filter((group) => isMeasured(topology, group)).map(({ group }) => group));
  const ifMeasured = (value: (group: GroupOverview) => Sample[1]): Sample[] =>
    stored((row) => (measured.has(row.group) ? value(row) : undefined));
  const firing = new Set(view?.firing.map(({ alarm }) => alarm.name));
  const alarms = (view ? alarmsOf(topology) : []).map(
    ({ name, kind, group, priority }): Sample => [{ alarm: kind, ...(group && { group }), priority }, firing.has(name)],
  );

  return [
    gauge('rocketmq_dlq_messages', 'Messages that were given up and are not settled.', stored(deadLettersOf)),
    gauge(
      'rocketmq_retry_messages',
      'Messages that await a retry or are being handled.',
      stored(({ inFlight }) => inFlight),
    ),
    gauge(
      'splashdown_backlog_messages',
      'Messages that are ready to be handled.',
      stored(({ backlog }) => backlog),
    ),
    gauge(
      'splashdown_open_tickets',
      'Tickets that wait for a person.',
      stored(({ open }) => open.count),
    ),
    gauge(
      'splashdown_parked_messages',
      'Messages that came early or wait in a line.',
      stored(({ parked }) => parked.count),
    ),
    gauge(
      'splashdown_breaker_open',
      '1 while the breaker is open.',
      stored(({ state }) => state === 'breaker-open'),
    ),
    gauge(
      'splashdown_paused',
      '1 while an operator has paused the group.',
      stored(({ state }) => state === 'paused'),
    ),
    gauge(
      'splashdown_draining',
      '1 while the settings keep the bridge from receiving.',
      stored(({ group }) => topology.draining.includes(group)),
    ),
    gauge(
      'splashdown_concurrency_limit',
      'The most invocations at once.',
      topology.groups.map(({ group, mapping }) => [{ group }, mapping.maxConcurrency]),
    ),
    gauge(
      'splashdown_broker_lag_messages',
      'Messages on the broker that the group has not taken. Absent while that is not known.',
      stored(({ brokerLag }) => brokerLag?.messages),
    ),
    gauge(
      'splashdown_broker_lag_seconds',
      'How long the oldest of them has waited.',
      stored(({ brokerLag }) => brokerLag?.age),
    ),
    gauge(
      'splashdown_broker_lag_complete',
      '1 if the lag covers every queue of the group, and 0 if it is a lower bound or not known.',
      stored(({ brokerLag }) => brokerLag && brokerLag.state === 'known'),
    ),
    gauge(
      'splashdown_broker_lag_failing',
      '1 while the lag cannot be measured at a site that has name servers.',
      ifMeasured(({ brokerLag }) => brokerLag?.failing),
    ),
    gauge(
      'splashdown_broker_expired_messages',
      'Messages that the broker deleted unread. It returns to 0 a day after the last.',
      ifMeasured(({ expired }) => expired?.count ?? 0),
    ),
    gauge('splashdown_outbox_age_seconds', 'Age of the oldest unsent outbox row.', [[{}, snapshot.outboxAge]]),

    gauge('splashdown_cloudwatch_up', '1 if CloudWatch could be read.', [[{}, snapshot.cloudWatch && Boolean(view)]]),
    gauge('splashdown_attempts_per_second', 'Runs of the handler.', recent('attempts', 0)),
    gauge('splashdown_handled_per_second', 'Messages that were committed.', recent('handled', 0)),
    gauge('splashdown_duplicates_per_second', 'Copies of keys that were handled before.', recent('duplicates', 0)),
    gauge('splashdown_retries_per_second', 'Attempts that failed and will be retried.', recent('retries', 0)),
    gauge('splashdown_waits_per_second', 'Deliveries that ended in a wait, with no attempt spent.', recent('waits', 0)),
    gauge(
      'splashdown_store_failures_per_second',
      'Deliveries sent back because DynamoDB, S3 or SQS failed.',
      recent('storeFailures', 0),
    ),
    gauge('splashdown_throttles_per_second', 'Writes that DynamoDB throttled.', recent('throttles', 0)),
    gauge('splashdown_write_conflicts_per_second', 'Writes that met another transaction.', recent('writeConflicts', 0)),
    gauge(
      'splashdown_delay_p95_seconds',
      'From birth, or from when it was due, to the first attempt.',
      recent('delay'),
    ),
    gauge('splashdown_handler_p95_seconds', 'One run of the handler, with its commit.', recent('handlerTime')),
    gauge('splashdown_concurrency', 'The most invocations that ran at once.', recent('concurrency', 0)),
    gauge('splashdown_oldest_message_seconds', 'Age of the oldest message in the queue.', recent('oldest', 0)),
    gauge('splashdown_line_age_seconds', 'The longest wait in a line of a running ordered group.', recent('lineAge')),
    gauge('splashdown_bridged_per_second', 'Messages moved from the broker to the queue.', recent('bridged', 0)),
    gauge('splashdown_bridge_heartbeats_per_second', 'Receives that the broker answered.', recent('heartbeats', 0)),
    gauge('splashdown_bridge_failures_per_second', 'Calls of the bridge that failed.', recent('bridgeFailures', 0)),
    gauge('splashdown_alarm_firing', '1 while the CloudWatch alarm fires.', alarms),
  ].join('');
}

/** Labels need no escapes: a group's name has only letters, digits and %|_-. */
function gauge(name: string, help: string, samples: Sample[]): string {
  const lines = samples.flatMap(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${text}"`);
    return value === undefined ? [] : `${name}${pairs.length > 0 ? `{${pairs}}` : ''} ${Number(value)}\n`;
  });
  return lines.length > 0 ? `# HELP ${name} ${help}\n# TYPE ${name} gauge\n${lines.join('')}` : '';
}
