import { expect, test } from 'vitest';
import { createOperations } from '../../lib/operations/operations.ts';
import { failingPoints, serve } from './served.ts';

const ALL = { filter: {} };
const PATIENT = { timeout: 60_000 };

test('the overview counts what is stored, and remembers the backlog', async () => {
  const { harness } = await failingPoints(3);
  const { call } = await serve(harness);
  await call('overview');
  harness.clock.advanceTo(harness.clock.now() + 10_000);
  await harness.send('PAID', { orderId: 'B1' });

  expect(await call('overview')).toMatchObject({
    name: 'test-dev',
    groups: [{ group: 'points', open: { count: 3 }, backlogs: [{ backlog: 0 }, { backlog: 1 }] }],
  });
  expect((await call('arrivals', 'points')).counts.filter(Boolean)).toEqual([3]);
});

test('a bad request gets its cause, and changes nothing', async () => {
  const { harness } = await failingPoints(1);
  const { post } = await serve(harness);
  const before = await harness.held();
  const ticket = JSON.stringify({ group: 'points', id: before[0].id });
  for (const [name, body, status, cause] of [
    ['discard', '[{', 400, 'JSON array'],
    ['discard', '{"filter":{}}', 400, 'JSON array'],
    ['discard', '[{"filter":{"grup":"stock"}},{}]', 400, 'selection'],
    ['search', '[42]', 400, 'arguments[0] is 42'],
    ['pause', '["pints",""]', 400, 'no group "pints"'],
    ['edit', `[${ticket},{"text":"{}"}]`, 400, 'orderId'],
    ['startReplay', '[{"selection":{"filter":{}},"rate":0}]', 400, 'rate'],
    ['resumeReplay', '["unknown"]', 400, 'latest replays'],
    ['export', '[{"filter":{}},"pdf"]', 400, 'not a format'],
    ['runReplay', '["x"]', 404, 'no such address'],
    ['constructor', '[]', 404, 'no such address'],
  ] as const) {
    const response = await post(name, body);
    expect([name, response.status, await response.json()]).toEqual([
      name,
      status,
      { error: expect.stringContaining(cause) },
    ]);
  }
  expect(await harness.held()).toEqual(before);
});

test('an export is whole, or its connection is cut', async () => {
  const { harness } = await failingPoints(30);
  const exported = async (stage = harness.stage, selection: object = ALL) =>
    (await (await serve({ stage })).post('export', JSON.stringify([selection, 'ndjson']))).text();
  expect((await exported()).trimEnd().split('\n')).toHaveLength(30);
  expect(await exported(harness.stage, { filter: { status: 'resolved' } })).toBe('');

  const { stores } = harness.stage;
  let reads = 0;
  const get: typeof stores.held.get = async (group, id) => {
    const nth = ++reads;
    const held = await stores.held.get(group, id);
    if (nth > 25) throw new Error('DynamoDB is down');
    return held;
  };
  await expect(exported({ ...harness.stage, stores: { ...stores, held: { ...stores.held, get } } })).rejects.toThrow();
});

test('a replay that stops with its console is resumed by the next, and sends each ticket once', async () => {
  const { harness, fault } = await failingPoints(2);
  fault.on = false;
  const first = await serve(harness);
  const id = await first.call('startReplay', { selection: ALL, rate: 0.1 });
  await expect.poll(() => first.call('replays'), PATIENT).toMatchObject([{ id, driver: 'here', sent: 1 }]);

  const second = await serve(harness);
  expect(await second.call('replays')).toMatchObject([{ driver: 'elsewhere' }]);
  await first.stop();
  await harness.runFor('2m');
  const [interrupted] = await second.call('replays');
  expect([interrupted.phase, interrupted.driver]).toEqual(['sending', undefined]);

  await Promise.all([second.call('resumeReplay', id), second.call('resumeReplay', id)]);
  await expect
    .poll(() => harness.settle().then(() => second.call('replays')), PATIENT)
    .toMatchObject([{ phase: 'finished', sent: 2, resolved: 2, reopened: 0 }]);
  expect((await harness.tables()).accounts).toEqual([{ userId: 'u1', points: 2 }]);
});

test('a replay that is stopped here can be resumed at once', async () => {
  const { harness } = await failingPoints(2);
  const { call } = await serve(harness);
  await call('stopReplay', await call('startReplay', { selection: ALL, rate: 0.1 }));
  const [stored] = await createOperations(harness.stage).replays();
  expect(stored.phase).toBe('sending');
  expect(await call('replays')).toEqual([stored]);
});
