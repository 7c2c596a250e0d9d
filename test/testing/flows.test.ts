import { consumer, PermanentError } from 'splashdown';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { runUntilIdle } from '../../lib/local/pipeline-run.ts';
import { startHarness } from '../support/harness.ts';
import { invokeInProject as invoke } from '../support/test-project.ts';

const MINUTE = 60_000;
const DAY = 1_440 * MINUTE;
const Order = z.looseObject({ id: z.string() });
const key = ({ id }) => id;
const A1 = { id: 'A1' };

const ifUnpaid = (status) => (order, context) =>
  context.tx.update(
    {
      TableName: context.tables.orders,
      Key: { orderId: order.id },
      UpdateExpression: 'SET stands = :status',
      ConditionExpression: 'stands = :unpaid',
      ExpressionAttributeValues: { ':status': status, ':unpaid': 'unpaid' },
    },
    { ifConditionFails: 'skip', because: 'Not unpaid' },
  );

const orders = consumer({ group: 'orders', topic: 'ORDERS', uses: { orders: 'write' }, publishes: ['TIMEOUTS'] })
  .on('CREATED', Order, {
    key,
    handle({ id, wait = 30 * MINUTE }, { tx, tables, now }) {
      tx.put({ TableName: tables.orders, Item: { orderId: id, stands: 'unpaid' } });
      tx.publish({ topic: 'TIMEOUTS', tag: 'UNPAID', body: { id }, deliverAt: now() + Number(wait) });
    },
  })
  .on('PAID', Order, { key, handle: ifUnpaid('paid') });
const cancel = consumer({ group: 'cancel', topic: 'TIMEOUTS', uses: { orders: 'write' } }).on('UNPAID', Order, {
  key,
  handle: ifUnpaid('cancelled'),
});

const group = (name, options, handle = (_payload, _context) => {}, tag = '*') =>
  consumer({ group: name, topic: name.toUpperCase(), ...options }).on(tag, Order, { key, handle });
const created = { tag: 'CREATED', body: A1 };
const paidAt = (at) => ({ tag: 'PAID', body: A1, at });

test('paid at minute 29, so the cancellation at minute 30 does nothing', async () => {
  const run = await invoke([orders, cancel], { messages: [created, paidAt('29m')] });

  expect(run.tables.orders).toEqual([{ orderId: 'A1', stands: 'paid' }]);
  const handled = (at) => ({ key: 'A1', outcome: 'handled', at, attempts: [{ at }] });
  expect(run.messages).toEqual([
    { group: 'orders', topic: 'ORDERS', tag: 'CREATED', ...handled(0) },
    { group: 'orders', topic: 'ORDERS', tag: 'PAID', ...handled(1_740) },
    { group: 'cancel', topic: 'TIMEOUTS', tag: 'UNPAID', from: 'orders', skipped: 'Not unpaid', ...handled(1_800) },
  ]);
  expect(run.published).toMatchObject([{ tag: 'UNPAID', from: 'orders', sentAfter: 1_800, takenBy: ['cancel'] }]);
});

test.each([
  ['1799s', 'paid'],
  ['1801s', 'cancelled'],
])('paid at %s leaves the order %s, wherever the payment stands in the input', async (at, stands) => {
  const run = await invoke([orders, cancel], { messages: [paidAt(at), created] });

  expect(run.tables.orders).toEqual([{ orderId: 'A1', stands }]);
  expect(run.messages.map(({ tag }) => tag)).toEqual(['PAID', 'CREATED', 'UNPAID']);
});

test('timed messages arrive on their second, however close they are to each other and to a minute', async () => {
  const seconds = [1, 180, 181, 599, 600, 601, 659, 779, 780, 781, 961];
  const data = seconds.map((wait) => ({ id: `${wait}`, wait: wait * 1_000 }));
  const run = await invoke([orders, cancel], { tag: 'CREATED', data });

  expect(run.messages.filter(({ from }) => from).map(({ attempts }) => attempts[0].at)).toEqual(seconds);
});

test('a run that is fed the output of another keeps deliverAt, even if a minute has begun between them', async () => {
  const first = await invoke(orders, { messages: [created] });
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * MINUTE, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const second = await invoke(cancel, { messages: first.published, rows: first.tables });

  expect(second.messages).toEqual([{ tag: 'UNPAID', key: 'A1', outcome: 'handled', attempts: [{ at: 1_800 }] }]);
});

test('the default limit waits for what is due in a year, and for the retries that follow', async () => {
  const failing = group('late', {}, (_, { attempt }) => (attempt < 17 ? Promise.reject(new Error('no')) : undefined));
  const messages = [
    { tag: 'CREATED', body: { id: 'A1', wait: 365 * DAY } },
    { topic: 'LATE', tag: 'X', body: A1, at: '400d' as const },
  ];
  const run = await invoke([orders, cancel, failing], { messages });

  expect(run.messages.map(({ at, outcome }) => [(at * 1_000) / DAY, outcome])).toEqual([
    [0, 'handled'],
    [400, 'handled'],
    [365, 'handled'],
  ]);
});

test('work that outlasts the limit does not cut off a message that is due later', async () => {
  const failing = group('failing', {}, () => Promise.reject(new Error('no')));
  const rig = await startHarness([orders, failing]);
  await rig.send('X', A1, { topic: 'FAILING' });
  await rig.send('CREATED', { id: 'A1', wait: 365 * DAY }, { topic: 'ORDERS' });

  expect(await runUntilIdle(rig.pipeline, rig.clock, 60 * MINUTE)).toBe(true);
  expect(rig.published).toMatchObject([{ tag: 'UNPAID' }]);
});

test('a limit shows the state at that time, and what was still to come', async () => {
  const run = await invoke([orders, cancel], { messages: [created, paidAt('29m')], limit: '20m' });

  expect(run.tables.orders).toEqual([{ orderId: 'A1', stands: 'unpaid' }]);
  expect(run.messages.map(({ outcome }) => outcome)).toEqual(['handled', 'waiting']);
  expect(run).toMatchObject({ published: [], unsent: [{ tag: 'UNPAID', from: 'orders', body: '{"id":"A1"}' }] });
});

test('tags and SQL filters decide who takes a message, and the report says if nobody does', async () => {
  const source = group('source', { publishes: ['EVENTS'] }, ({ id, tag, region }, { tx }) =>
    tx.publish({ topic: 'EVENTS', tag, properties: { region }, body: { id } }),
  );
  const tagged = group('tagged', { topic: 'EVENTS' }, undefined, 'A');
  const east = group('east', { topic: 'EVENTS', filter: "region = 'east'" });
  const sent = ['A east', 'A west', 'B east', 'B west'].map((id, at) => {
    const [tag, region] = id.split(' ');
    return { topic: 'SOURCE', body: { id, tag, region }, at: `${at}s` as const };
  });
  const run = await invoke([source, tagged, east], { messages: [{ topic: 'EVENST', tag: 'A', body: A1 }, ...sent] });

  expect(run.published.map(({ takenBy }) => takenBy)).toEqual([['east', 'tagged'], ['tagged'], ['east'], []]);
  expect(run.messages[0]).toEqual({ topic: 'EVENST', tag: 'A', at: 0, outcome: 'filtered', attempts: [] });
  expect(run.messages.filter(({ from }) => from).map(({ group, key }) => `${group}: ${key}`)).toEqual([
    'east: A east',
    'tagged: A east',
    'tagged: A west',
    'east: B east',
  ]);
});

test('a published message keeps its order key, and a ticket names its group', async () => {
  const source = group('source', { publishes: ['LINE'] }, (_, { tx }) => {
    for (const id of ['a1', 'a2', 'b1']) tx.publish({ topic: 'LINE', messageGroup: id[0], body: { id } });
  });
  const line = group('line', { ordered: true }, ({ id }) => {
    if (id === 'a1') throw new PermanentError('refused');
  });
  const run = await invoke([source, line], { topic: 'SOURCE', data: A1 });

  expect(run.messages.slice(1).map(({ key, outcome }) => `${key} ${outcome}`)).toEqual([
    'a1 dead-letter',
    'a2 parked',
    'b1 handled',
  ]);
  expect(run.tickets).toEqual([{ group: 'line', key: 'a1', reason: 'permanent', error: 'refused' }]);
});

const passing = (name, to, { until = Infinity, wait = 0 } = {}) =>
  group(name, { publishes: [to] }, ({ id }, { tx, now }) => {
    if (Number(id) < until) tx.publish({ topic: to, body: { id: `${Number(id) + 1}` }, deliverAt: now() + wait });
  });
const first = { topic: 'PING', data: { id: '0' } };

test('a group takes what it publishes itself, and a loop may go as far as its limit', async () => {
  const run = await invoke(passing('ping', 'PING', { until: 3 }), { ...first, loopLimit: 3 });

  expect(run.messages.map(({ key }) => key)).toEqual(['0', '1', '2', '3']);
});

test('a loop without an end is an error that draws the circle', async () => {
  await expect(invoke([passing('ping', 'PONG'), passing('pong', 'PING')], { ...first, loopLimit: 20 })).rejects.toThrow(
    'publishing loop, after 20 messages: pong → PING → ping → PONG → pong.',
  );
});

test('a loop of timed messages is an error too, unless a limit ends it first', async () => {
  const daily = passing('ping', 'PING', { wait: DAY });

  await expect(invoke(daily, { ...first, loopLimit: 5 })).rejects.toThrow('publishing loop');
  expect((await invoke(daily, { ...first, limit: '3d' })).messages).toHaveLength(4);
});

test('messages that cannot come back do not count as a loop', async () => {
  const run = await invoke([passing('ping', 'PONG'), group('pong', {})], { ...first, loopLimit: 0 });

  expect(run.messages).toMatchObject([{ outcome: 'handled' }, { outcome: 'handled' }]);
});

test('groups that set a variable differently run only once the test has chosen a value', async () => {
  const groups = ['a', 'b'].map((name) => group(name, { environment: { TRIAL_URL: name } }));
  const options = { topic: 'A', data: A1 };

  await expect(invoke(groups, options)).rejects.toThrow('set TRIAL_URL differently');
  expect((await invoke(groups, { ...options, environment: { TRIAL_URL: 'c' } })).messages).toHaveLength(1);
});

test.each([
  [[], { data: A1 }, 'no consumers'],
  [[cancel, cancel], { data: A1 }, 'cancel is named twice'],
  [
    [cancel],
    { messages: [{ body: A1, at: 29 }] },
    'messages[0]: at is 29, but a duration is a whole number and a unit',
  ],
  [[cancel], { messages: [{ body: A1, deliverAt: 1_800_000_000 }] }, 'deliverAt is 1800000000, but a time is'],
  [[cancel], { data: A1, limit: '1 day' }, 'limit is "1 day"'],
])('an unusable flow is refused: %#', async (targets, options, message) => {
  await expect(invoke(targets, options)).rejects.toThrow(message);
});
