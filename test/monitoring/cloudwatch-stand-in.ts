import { intercept } from '../../lib/local/aws/intercept.ts';
import { jsonReply } from '../../lib/local/aws/reply.ts';
import type { Harness } from '../support/harness.ts';

interface Recorded {
  /** By `MetricName Stat`, for every group. With `AWS/Lambda ` before it, for Lambda's metric of that name alone. */
  values?: Record<string, number>;
  firing?: string[];
}

/** The harness's AWS, with CloudWatch answering from `recorded`, and CloudWatch Logs from the harness's own log. */
export function withCloudWatch(harness: Harness, { values = {}, firing = [] }: Recorded = {}) {
  return intercept(harness.faults.aws, ({ action, input }, proceed) => {
    if (action === 'FilterLogEvents') {
      const events = harness.logs().flatMap((line) => (line.error?.message ? { message: JSON.stringify(line) } : []));
      // The first page of a real search is often empty.
      return jsonReply(input.nextToken ? { events } : { events: [], nextToken: 'more' });
    }
    if (action === 'DescribeAlarms') {
      return jsonReply({
        MetricAlarms: firing.map((AlarmName) => ({ AlarmName, StateUpdatedTimestamp: harness.clock.now() / 1_000 })),
      });
    }
    if (action !== 'GetMetricData') return proceed();
    const MetricDataResults = input.MetricDataQueries.map(({ Id, MetricStat: { Metric, Stat } }) => ({
      Id,
      Values: [
        values[`${Metric.Namespace} ${Metric.MetricName} ${Stat}`] ?? values[`${Metric.MetricName} ${Stat}`] ?? [],
      ].flat(),
    }));
    return jsonReply({ MetricDataResults });
  });
}

export function stageWithCloudWatch(harness: Harness, recorded?: Recorded) {
  return { ...harness.stage, platform: { ...harness.stage.platform, aws: withCloudWatch(harness, recorded) } };
}
