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
}

/** Each with what its value is divided by. */
function seriesOf(stack: string, { group, queue, function: { name } }: GroupTopology) {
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
    bridged: rate('Bridged'),
    heartbeats: rate('BridgeHeartbeat'),
    bridgeFailures: rate('BridgeFailures'),
    delay: time('Delay'),
    handlerTime: time('HandlerTime'),
    concurrency: [functionSeries(name, 'ConcurrentExecutions'), 1],
    oldest: [queueSeries(queue.name, 'age'), 1],
  } satisfies Record<string, [Series, number]>;
}

export async function readCloudWatch(
  topology: Topology,
  { aws, clock }: Pick<Platform, 'aws' | 'clock'>,
): Promise<CloudWatchView> {
  const client = new CloudWatchClient(aws);
  const [activity, firing] = await Promise.all([
    readActivity(client, topology, clock.now()),
    readFiring(client, topology),
  ]).finally(() => client.destroy());
  return { activity, firing };
}

async function readActivity(
  client: CloudWatchClient,
  { prefix, groups }: Topology,
  now: number,
): Promise<CloudWatchView['activity']> {
  const end = now - (now % MINUTE_MS) - LAG_MS;
  const wanted = groups.flatMap((group) =>
    Object.entries(seriesOf(prefix, group)).map(([field, [series, divisor]]) => ({
      group: group.group,
      field,
      series,
      divisor,
    })),
  );
  const queries = wanted.map(({ series: { namespace, metricName, dimensions, statistic } }, at) => {
    const Dimensions = Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value }));
    const Metric = { Namespace: namespace, MetricName: metricName, Dimensions };
    return { Id: `m${at}`, MetricStat: { Metric, Period: WINDOW_MS / SECOND_MS, Stat: statistic } };
  });

  const values = new Map<string | undefined, number | undefined>();
  for (let from = 0; from < queries.length; from += QUERIES_A_CALL) {
    const MetricDataQueries = queries.slice(from, from + QUERIES_A_CALL);
    const input = { MetricDataQueries, StartTime: new Date(end - WINDOW_MS), EndTime: new Date(end) };
    for await (const { MetricDataResults = [] } of paginateGetMetricData({ client }, input)) {
      for (const { Id, Values } of MetricDataResults) values.set(Id, values.get(Id) ?? Values?.[0]);
    }
  }

  const activity: CloudWatchView['activity'] = Object.fromEntries(groups.map(({ group }) => [group, {}]));
  for (const [at, { group, field, divisor }] of wanted.entries()) {
    const value = values.get(`m${at}`);
    if (value !== undefined) activity[group] = { ...activity[group], [field]: value / divisor };
  }
  return activity;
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
