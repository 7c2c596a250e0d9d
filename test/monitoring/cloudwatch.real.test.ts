import {
  CloudWatchClient,
  PutMetricAlarmCommand,
  PutMetricDataCommand,
  SetAlarmStateCommand,
} from '@aws-sdk/client-cloudwatch';
import {
  CloudWatchLogsClient,
  CreateLogGroupCommand,
  CreateLogStreamCommand,
  PutLogEventsCommand,
} from '@aws-sdk/client-cloudwatch-logs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createLog } from '../../lib/aws/log.ts';
import { systemClock } from '../../lib/core/clock.ts';
import { createEvidenceFinder } from '../../lib/lambda/notifier/evidence.ts';
import { readCloudWatch } from '../../lib/operations/status/cloudwatch.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { type MiniStack, startMiniStack } from '../support/ministack.ts';

let miniStack: MiniStack;
beforeAll(async () => {
  miniStack = await startMiniStack();
});
afterAll(() => miniStack.stop());

test("status reads a group's rates and the alarms that fire", async () => {
  const client = new CloudWatchClient(miniStack.aws);
  const now = Date.now() - (Date.now() % 120_000) - 60_000;
  const Dimensions = [
    { Name: 'Stack', Value: 'test-dev' },
    { Name: 'Group', Value: 'points' },
  ];
  const handled = { MetricName: 'Handled', Dimensions };
  const MetricData = [
    [400, 30],
    [200, 90],
    [100, 150],
    [7, 300],
  ].map(([Value, ago]) => ({ ...handled, Value, Timestamp: new Date(now - ago * 1_000) }));
  await client.send(new PutMetricDataCommand({ Namespace: 'Splashdown', MetricData }));
  const AlarmName = 'test-dev-openTickets-points';
  const rule = {
    Statistic: 'Maximum',
    Period: 60,
    EvaluationPeriods: 1,
    Threshold: 0,
    ComparisonOperator: 'GreaterThanThreshold',
  };
  await client.send(
    new PutMetricAlarmCommand({ AlarmName, Namespace: 'Splashdown', MetricName: 'OpenTickets', Dimensions, ...rule }),
  );
  await client.send(new SetAlarmStateCommand({ AlarmName, StateValue: 'ALARM', StateReason: 'test' }));

  const view = await readCloudWatch(topologyFor([points()]).topology, {
    aws: miniStack.aws,
    clock: { now: () => now },
  });
  expect(view.activity).toEqual({ points: { handled: 300 / 120 } });
  expect(view.firing).toMatchObject([
    { alarm: { kind: 'openTickets', group: 'points' }, since: expect.toSatisfy(Number.isFinite) },
  ]);
});

test("an alert finds its own group's error in a log that groups share", async () => {
  const client = new CloudWatchLogsClient(miniStack.aws);
  const stream = { logGroupName: '/aws/lambda/test-dev-bridge', logStreamName: 'run' };
  await client.send(new CreateLogGroupCommand(stream));
  await client.send(new CreateLogStreamCommand(stream));
  const lines = ['START RequestId: 1'];
  const log = createLog((line) => lines.push(line), systemClock);
  log.warn('Failed', { group: 'points', error: new Error('no such topic') });
  log.warn('Failed', { group: 'other', error: new Error('timed out') });
  log.info('Bridged', { group: 'points' });
  await client.send(
    new PutLogEventsCommand({ ...stream, logEvents: lines.map((message) => ({ message, timestamp: Date.now() })) }),
  );

  const find = createEvidenceFinder({ aws: miniStack.aws, clock: systemClock, resources: {} }, log);
  expect(await find({ group: 'points', evidence: { log: 'test-dev-bridge' } }, Date.now())).toEqual({
    error: 'Error: no such topic',
  });
});
