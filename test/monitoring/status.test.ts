import { expect, onTestFinished, test } from 'vitest';
import { findingText, groupTable } from '../../lib/cli/status-text.ts';
import { DependencyError } from '../../lib/core/errors.ts';
import { findingsOf } from '../../lib/operations/status/findings.ts';
import { startMetricsServer } from '../../lib/operations/status/metrics-server.ts';
import { readRecent, readStored } from '../../lib/operations/status/snapshot.ts';
import { createStores } from '../../lib/store/stores.ts';
import { fail, points } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';
import { stageWithCloudWatch } from './cloudwatch-stand-in.ts';

async function serve(stage, cloudWatch = true) {
  const server = await startMetricsServer(stage, { port: 0, cloudWatch });
  onTestFinished(server.stop);
  return { url: server.url, scrape: async () => (await (await fetch(server.url)).text()).split('\n') };
}

test('a scrape has what is stored, and the rates and alarms of CloudWatch', async () => {
  const harness = await startHarness([points({}, () => fail())]);
  for (const body of ['unreadable', { orderId: 'A' }, { orderId: 'B' }]) await harness.send('PAID', body);
  await harness.settle();
  const recorded = { values: { 'Handled Sum': 600, 'Delay p95': 1_500 }, firing: ['test-dev-delay-points'] };
  const lines = await (await serve(stageWithCloudWatch(harness, recorded))).scrape();
  expect(lines).toEqual(
    expect.arrayContaining([
      'rocketmq_dlq_messages{group="points"} 1',
      'rocketmq_retry_messages{group="points"} 2',
      'splashdown_cloudwatch_up 1',
      'splashdown_handled_per_second{group="points"} 5',
      'splashdown_retries_per_second{group="points"} 0',
      'splashdown_delay_p95_seconds{group="points"} 1.5',
      'splashdown_alarm_firing{alarm="delay",group="points",priority="2"} 1',
      'splashdown_alarm_firing{alarm="outboxStuck",priority="1"} 0',
    ]),
  );
  expect(lines.join()).not.toContain('splashdown_handler_p95_seconds');
});

test('when CloudWatch fails, its series are absent instead of zero', async () => {
  const lines = await (await serve((await startHarness([points()])).stage)).scrape();
  expect(lines).toEqual(
    expect.arrayContaining(['splashdown_cloudwatch_up 0', 'rocketmq_dlq_messages{group="points"} 0']),
  );
  expect(lines.join()).not.toContain('per_second');
});

test('scrapes share a reading for ten seconds, and a stage that cannot be read fails them', async () => {
  const harness = await startHarness([points()]);
  const stores = createStores({ ...harness.stage.platform, aws: harness.faults.aws });
  const { url } = await serve({ ...harness.stage, stores }, false);
  expect((await fetch(url)).status).toBe(200);
  harness.faults.fail({ service: 'sqs' }, { name: 'AccessDenied', status: 403 });
  expect((await fetch(url)).status).toBe(200);
  harness.clock.advanceTo(START + 10_000);
  expect((await fetch(url)).status).toBe(503);
});

test("only /metrics is served, in Prometheus's text format", async () => {
  const { url } = await serve((await startHarness([points()])).stage, false);
  const { status, headers } = await fetch(`${url}?any=query`);
  expect([status, headers.get('content-type')]).toEqual([200, 'text/plain; version=0.0.4; charset=utf-8']);
  const other = await fetch(new URL('/', url));
  expect([other.status, await other.text()]).toEqual([404, 'The metrics are at /metrics.\n']);
});

test('a port in use is refused with the way out', async () => {
  const { stage } = await startHarness([points()]);
  const port = Number(new URL((await serve(stage)).url).port);
  await expect(startMetricsServer(stage, { port, cloudWatch: false })).rejects.toThrow('Choose another with --port');
});

test('what the stores and an alarm both show is one finding, and other alarms come with their error', async () => {
  const harness = await startHarness([points({}, () => Promise.reject(new DependencyError('the bank is down')))]);
  await harness.send('PAID', { orderId: 'A' });
  await harness.settle();
  const stage = stageWithCloudWatch(harness, { firing: ['test-dev-breakerOpen-points', 'test-dev-retryRate-points'] });
  const error = 'DependencyError: the bank is down';
  expect(await findingsOf(stage, { ...(await readStored(stage)), cloudWatch: await readRecent(stage) })).toMatchObject([
    { kind: 'breakerOpen', group: 'points', error },
    { kind: 'retryRate', group: 'points', error, key: 'A' },
  ]);
});

test("a deployed stage's table has each group's recent activity", async () => {
  const values = {
    'Handled Sum': 600,
    'Retries Sum': 200,
    'HandlerTime SampleCount': 800,
    'Delay p95': 1_500,
    'ConcurrentExecutions Maximum': 7,
  };
  const stage = stageWithCloudWatch(await startHarness([points()]), { values });
  const table = groupTable(stage.topology, { ...(await readStored(stage)), cloudWatch: await readRecent(stage) });
  const [header, row] = table.split('\n').map((line) => line.split(/ {2,}/).slice(7));
  expect(header).toEqual(['HANDLED/S', 'RETRY RATE', 'DELAY P95', 'OLDEST', 'CONCURRENCY']);
  expect(row).toEqual(['5', '25%', '1.5s', '0s', '7 of 20']);
});

test("a scrape has the store's troubles, and the line of an ordered group alone", async () => {
  const harness = await startHarness([points(), points({ group: 'ledger', ordered: true })]);
  const values = {
    'Waits Sum': 120,
    'StoreFailures Sum': 240,
    'Splashdown Throttles Sum': 360,
    'WriteConflicts Sum': 480,
    'LineAge Maximum': 75,
  };
  const lines = await (await serve(stageWithCloudWatch(harness, { values }))).scrape();
  expect(lines).toEqual(
    expect.arrayContaining([
      'splashdown_waits_per_second{group="points"} 1',
      'splashdown_store_failures_per_second{group="points"} 2',
      'splashdown_throttles_per_second{group="points"} 3',
      'splashdown_write_conflicts_per_second{group="points"} 4',
    ]),
  );
  expect(lines.filter((line) => line.startsWith('splashdown_line_age'))).toEqual([
    'splashdown_line_age_seconds{group="ledger"} 75',
  ]);
});

async function printed(harness, recorded) {
  const stage = stageWithCloudWatch(harness, recorded);
  const findings = await findingsOf(stage, { ...(await readStored(stage)), cloudWatch: await readRecent(stage) });
  return findings.map((finding) => findingText(stage.topology, finding, ['--stage', 'dev']));
}

test.each([
  [{ 'StoreFailures Sum': 9, 'Errors Sum': 1 }, /cause: .*calls to DynamoDB.*\n {2}Next: .*permissions boundary/],
  [{ 'Errors Sum': 9 }, /cause: The function crashes.*\n {2}Next: Read \/aws\/lambda\/test-dev-group-points/],
  [{ 'AWS/Lambda Throttles Sum': 9 }, /cause: Lambda throttles.*\n {2}Next: Remove any reserved concurrency/],
  [{ 'Splashdown Throttles Sum': 9 }, /cause: Lambda cannot invoke/],
])('a standstill with %j is shown once, with its likely cause and the next step', async (values, cause) => {
  const texts = await printed(await startHarness([points()]), { values, firing: ['test-dev-standstill-points'] });
  expect(texts).toEqual([expect.stringMatching(cause)]);
  expect(texts[0]).toContain('points: Receiving messages and finishing none, since 2026-');
});

test('a failing store is shown with its error before the alarm fires, unless messages get through', async () => {
  const harness = await startHarness([points()]);
  const values = { 'StoreFailures Sum': 5 };
  expect(await printed(harness, { values })).toEqual([]);

  await harness.send('PAID', { orderId: 'A' });
  harness.faults.fail({ service: 'dynamodb' }, { name: 'AccessDeniedException', status: 400 });
  await harness.settle();
  const stage = { ...harness, faults: { aws: harness.stage.platform.aws } };
  expect(await printed(stage, { values })).toEqual([
    expect.stringMatching(/calls to DynamoDB.*\n {2}Error: AccessDenied/),
  ]);
  expect(await printed(stage, { values: { ...values, 'Handled Sum': 1 } })).toEqual([]);
  expect(await printed(stage, { values: { ...values, 'Waits Sum': 50 } })).toEqual([]);
});
