import { CloudWatchClient, paginateDescribeAlarms, paginateGetMetricData } from '@aws-sdk/client-cloudwatch';
import type { Alarm } from '../../alarms/alarm-spec.ts';
import { alarmsOf } from '../../alarms/alarms.ts';
import { functionSeries, ownSeries, queueSeries, type Series } from '../../alarms/series.ts';
import type { MetricName } from '../../aws/emf.ts';
import type { Platform } from '../../aws/platform.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Topology } from '../../topology/topology.ts';

const WINDOW_MS = 2 * MINUTE_MS;
/** SQS and Lambda report about a minute late. */
const LAG_MS = MINUTE_MS;
const QUERIES_A_CALL = 500;

/** A group's last two whole minutes. Counts are per second and times in seconds. What has no data is absent. */
export type Activity = Partial<Record<keyof ReturnType<typeof seriesOf>, number>>;

export interface CloudWatchView {
  activity: Record<string, Activity>;
  firing: { alarm: Alarm; since: number }[];
  /** For each group whose standstill alarm fires: how it failed, over the time that the alarm looks at. */
  failures: Record<string, Failures>;
}

export type Failures = Partial<Record<keyof ReturnType<typeof failuresOf>, number>>;

/** By group and field, each with what its value is divided by. */
type Wanted = [group: string, fields: Record<string, [Series, number]>][];

/** Each with what its value is divided by. */
function seriesOf(stack: string, { group, queue, ordered, function: { name } }: GroupTopology) {
  const rate = (metric: MetricName, statistic = 'Sum'): [Series, number] => [
    ownSeries(stack, metric, { group }, statistic),
    WINDOW_MS / SECOND_MS,
  ];
  const time = (metric: MetricName): [Series, number] => [ownSeries(stack, metric, { group }), SECOND_MS];
  return {
    attempts: rate('HandlerTime', 'SampleCount'),
    handled: rate('Handled'),
    duplicates: rate('Duplicates'),
    retries: rate('Retries'),
    waits: rate('Waits'),
    storeFailures: rate('StoreFailures'),
    throttles: rate('Throttles'),
    writeConflicts: rate('WriteConflicts'),
    bridged: rate('Bridged'),
    heartbeats: rate('BridgeHeartbeat'),
    bridgeFailures: rate('BridgeFailures'),
    delay: time('Delay'),
    handlerTime: time('HandlerTime'),
    concurrency: [functionSeries(name, 'ConcurrentExecutions'), 1],
    oldest: [queueSeries(queue.name, 'age'), 1],
    ...(ordered && { lineAge: [ownSeries(stack, 'LineAge', { group }), 1] }),
  } satisfies Record<string, [Series, number]>;
}

function failuresOf({ prefix, group, function: { name } }: GroupTopology) {
  return {
    store: [ownSeries(prefix, 'StoreFailures', { group }), 1],
    crashes: [functionSeries(name, 'Errors'), 1],
    throttles: [functionSeries(name, 'Throttles'), 1],
  } satisfies Record<string, [Series, number]>;
}

export async function readCloudWatch(
  topology: Topology,
  { aws, clock }: Pick<Platform, 'aws' | 'clock'>,
): Promise<CloudWatchView> {
  const client = new CloudWatchClient(aws);
  const { prefix, groups } = topology;
  const now = clock.now();
  const end = now - (now % MINUTE_MS) - LAG_MS;
  try {
    const recent: Wanted = groups.map((group) => [group.group, seriesOf(prefix, group)]);
    const [activity, firing] = await Promise.all([
      readValues(client, recent, WINDOW_MS, end),
      readFiring(client, topology),
    ]);
    // The last two minutes of a quiet group may hold no delivery.
    const standstills = firing.map(({ alarm }) => alarm).filter(({ kind }) => kind === 'standstill');
    const failing: Wanted = groups
      .filter(({ group }) => standstills.some((alarm) => alarm.group === group))
      .map((group) => [group.group, failuresOf(group)]);
    const span = Math.max(0, ...standstills.map(({ period, periods }) => period * periods * SECOND_MS));
    return { activity, firing, failures: await readValues(client, failing, span, end) };
  } finally {
    client.destroy();
  }
}

async function readValues(
  client: CloudWatchClient,
  groups: Wanted,
  windowMs: number,
  end: number,
): Promise<Record<string, Record<string, number>>> {
  const wanted = groups.flatMap(([group, fields]) =>
    Object.entries(fields).map(([field, [series, divisor]]) => ({ group, field, series, divisor })),
  );
  const queries = wanted.map(({ series: { namespace, metricName, dimensions, statistic } }, at) => {
    const Dimensions = Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value }));
    const Metric = { Namespace: namespace, MetricName: metricName, Dimensions };
    return { Id: `m${at}`, MetricStat: { Metric, Period: windowMs / SECOND_MS, Stat: statistic } };
  });

  const values = new Map<string | undefined, number | undefined>();
  for (let from = 0; from < queries.length; from += QUERIES_A_CALL) {
    const MetricDataQueries = queries.slice(from, from + QUERIES_A_CALL);
    const input = { MetricDataQueries, StartTime: new Date(end - windowMs), EndTime: new Date(end) };
    for await (const { MetricDataResults = [] } of paginateGetMetricData({ client }, input)) {
      for (const { Id, Values } of MetricDataResults) values.set(Id, values.get(Id) ?? Values?.[0]);
    }
  }

  const found = Object.fromEntries(groups.map(([group]) => [group, {}]));
  for (const [at, { group, field, divisor }] of wanted.entries()) {
    const value = values.get(`m${at}`);
    if (value !== undefined) found[group] = { ...found[group], [field]: value / divisor };
  }
  return found;
}

async function readFiring(client: CloudWatchClient, topology: Topology): Promise<CloudWatchView['firing']> {
  const since = new Map<string | undefined, number>();
  for await (const page of paginateDescribeAlarms(
    { client },
    { AlarmNamePrefix: `${topology.prefix}-`, StateValue: 'ALARM' },
  )) {
    for (const alarm of page.MetricAlarms ?? [])
      since.set(alarm.AlarmName, Number(alarm.StateTransitionedTimestamp ?? alarm.StateUpdatedTimestamp));
  }
  return alarmsOf(topology)
    .filter(({ name }) => since.has(name))
    .map((alarm) => ({ alarm, since: since.get(alarm.name) as number }))
    .sort((a, b) => a.alarm.priority - b.alarm.priority);
}
