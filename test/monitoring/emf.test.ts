import { expect, test } from 'vitest';
import { createEmitter, isMetricLine } from '../../lib/aws/emf.ts';
import { DependencyError, PermanentError } from '../../lib/core/errors.ts';
import { broadcast } from '../../lib/local/pipeline-input.ts';
import { countHeld } from '../../lib/store/held/held-count.ts';
import { fail, points } from '../support/groups.ts';
import { type Harness, START, startHarness } from '../support/harness.ts';

function emitted(scope, values) {
  const lines: string[] = [];
  createEmitter({ write: (line) => lines.push(line), clock: { now: () => START } }, 'shop-prod')(scope, values);
  expect(lines.every(isMetricLine)).toBe(true);
  return lines.map((line) => JSON.parse(line));
}

const valuesOf = (harness: Harness, name: string, where = {}) =>
  harness.metrics
    .filter((line) => Object.entries({ Group: 'points', ...where }).every(([field, value]) => line[field] === value))
    .flatMap((line) => line[name] ?? []);
const supervise = ({ embedded, topology }: Harness) => embedded.lambda.invoke(topology.supervisor.name, {});
const total = (...args: Parameters<typeof valuesOf>) => valuesOf(...args).reduce((sum, value) => sum + value, 0);

test('a line declares its metrics and dimensions as CloudWatch reads them', () => {
  expect(emitted({ group: 'points', site: 'east' }, { DeadLetters: 2, Delay: [5, 7] })).toEqual([
    {
      _aws: {
        Timestamp: START,
        CloudWatchMetrics: [
          {
            Namespace: 'Splashdown',
            Dimensions: [
              ['Stack', 'Group'],
              ['Stack', 'Group', 'Site'],
            ],
            Metrics: [
              { Name: 'DeadLetters', Unit: 'Count', StorageResolution: 1 },
              { Name: 'Delay', Unit: 'Milliseconds' },
            ],
          },
        ],
      },
      Stack: 'shop-prod',
      Group: 'points',
      Site: 'east',
      DeadLetters: 2,
      Delay: [5, 7],
    },
  ]);
});

test('over 100 values go on further lines, and a count is not repeated on them', () => {
  const Delay = Array.from({ length: 250 }, (_, at) => at);
  const lines = emitted({ group: 'points' }, { Handled: 250, Delay });
  expect(lines.map((line) => [line.Handled, line.Delay.length])).toEqual([
    [250, 100],
    [undefined, 100],
    [undefined, 50],
  ]);
  expect(lines.flatMap((line) => line.Delay)).toEqual(Delay);
});

test('a value that is no number cannot spoil its line', () => {
  expect(emitted({}, { OutboxAge: Number.NaN, OutboxSent: undefined })).toEqual([]);
});

test('a batch costs one line, which tells its outcomes apart', async () => {
  const harness = await startHarness([
    points({}, ({ orderId }) => {
      if (orderId === 'bad') throw new PermanentError('no such user');
      if (orderId === 'flaky') fail();
    }),
  ]);
  for (const orderId of ['A', 'A', 'bad', 'flaky']) await harness.send('PAID', { orderId });
  await harness.send('PAID', { orderId: 'A', cents: 99 });
  await harness.settle();
  expect(harness.metrics).toMatchObject([
    { Handled: 1, Duplicates: 1, DifferingDuplicates: 1, Retries: 1, DeadLetters: 2 },
  ]);
  expect(valuesOf(harness, 'HandlerTime')).toHaveLength(3);
});

test('delay runs from birth, or from when a delayed message was due, and retries add none', async () => {
  const harness = await startHarness([
    points({ retry: { delays: ['5m'] } }, (_, { attempt }) => attempt === 1 && fail()),
  ]);
  const { message } = await harness.send('PAID', { orderId: 'fresh' });
  const old = (orderId: string, times: object) => ({
    ...message,
    body: Buffer.from(JSON.stringify({ orderId })),
    ...times,
  });
  await broadcast(harness.stage, old('late', { bornAt: START - 7_000 }));
  await broadcast(harness.stage, old('delayed', { bornAt: START - 3_600_000, deliverAt: START - 200 }));
  await broadcast(harness.stage, old('skewed', { bornAt: START + 500 }));
  await harness.runUntilIdle();
  expect(total(harness, 'Handled')).toBe(4);
  expect(valuesOf(harness, 'Delay').sort((a, b) => a - b)).toEqual([0, 0, 200, 7_000]);
});

test('a group with several sites counts each', async () => {
  const site = { endpoints: ['127.0.0.1:1'] };
  const harness = await startHarness([points()], { stage: { brokers: { east: site, west: site } } });
  const { message } = await harness.send('PAID', { orderId: 'A' });
  await broadcast(harness.stage, { ...message, site: 'west' });
  await harness.settle();
  expect(total(harness, 'Handled', { Site: 'east' })).toBe(1);
  expect(total(harness, 'Duplicates', { Site: 'west' })).toBe(1);
});

test('an open breaker shows at once, and its closing shows too', async () => {
  let down = true;
  const harness = await startHarness([
    points({}, () => down && Promise.reject(new DependencyError('the bank is down'))),
  ]);
  await harness.send('PAID', { orderId: 'A' });
  await harness.settle();
  expect(valuesOf(harness, 'BreakerOpen')).toEqual([1]);
  down = false;
  await harness.runUntilIdle();
  await supervise(harness);
  expect(valuesOf(harness, 'BreakerOpen').at(-1)).toBe(0);
});

test('the supervisor reports open tickets, and counting them is bounded', async () => {
  const harness = await startHarness([points()]);
  for (let at = 0; at < 12; at++) await harness.send('PAID', `unreadable ${at}`);
  await harness.settle();
  await supervise(harness);
  expect(valuesOf(harness, 'OpenTickets')).toEqual([12]);
  expect(total(harness, 'SupervisorHeartbeat', { Group: undefined })).toBe(1);
  const bounded = await countHeld(harness.stores.table, 'points', 'open', 8);
  expect(bounded.capped).toBe(true);
  expect(bounded.count).toBeLessThanOrEqual(8);
});
