import { setTimeout as sleep } from 'node:timers/promises';
import { GetCommand } from '@aws-sdk/lib-dynamodb';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { PermanentError } from '../../lib/core/errors.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { ALL, sendOnly } from '../operations/operator.ts';
import { fail, latch } from '../support/groups.ts';
import { startHarness, topologyFor } from '../support/harness.ts';
import { refused } from '../support/outages.ts';
import { startBatches } from './batch-rig.ts';

const ids = (count) => Array.from({ length: count }, (_, n) => `m${n}`);
const has = (batch, id) => batch.some(({ payload }) => payload.id === id);
const sizes = ({ sink }) => sink.map((call) => call.length);
const sorted = async (list) => (await list).toSorted();

describe('a call that returns', () => {
  test.each(['claim', 'commit'])('has the whole batch, and commits each message once (%s)', async (idempotency) => {
    const jobs = await startBatches({ idempotency });
    await jobs.sendMany(100);
    await jobs.runUntilIdle();
    expect([sizes(jobs), await sorted(jobs.done())]).toEqual([[100], ids(100).sort()]);
  });

  test('has no copy, no handled key and no unreadable message', async () => {
    const jobs = await startBatches();
    await jobs.send({ id: 'old' });
    await jobs.runUntilIdle();
    const before = jobs.clock.now();
    for (const job of [{ id: 'a' }, { id: 'old' }, { id: 'a' }, { id: 7 }, { id: 'b' }]) await jobs.send(job);
    await jobs.runUntilIdle();
    expect(jobs.sink.map((call) => call.toSorted())).toEqual([['old'], ['a', 'b']]);
    expect(await jobs.tickets()).toMatchObject([{ failure: { reason: 'unreadable' } }]);
    expect(jobs.events.findLast(({ outcome }) => outcome === 'handled').run.at - before).toBe(1_000);
  });

  test('commits nothing before it has returned', async () => {
    const [began, gate] = [latch(), latch()];
    const jobs = await startBatches({}, () => began.open() ?? gate.opened);
    await jobs.sendMany(100);
    const settling = jobs.settle();
    await began.opened;
    expect(await jobs.done()).toEqual([]);
    gate.open();
    await settling;
    expect(await jobs.done()).toHaveLength(100);
  });

  test('gives a message that it failed its own attempts, ticket and compensation', async () => {
    const jobs = await startBatches({ retry: { max: 2 } }, (batch) => {
      for (const { payload, fail } of batch) {
        if (payload.id === 'm1') fail(new Error('bad row'));
        if (payload.id === 'm2') fail(new PermanentError('never'));
      }
    });
    await jobs.sendMany(10);
    await jobs.runUntilIdle();
    expect(sizes(jobs)).toEqual([10, 1, 1]);
    const tickets = (await jobs.tickets()).map(({ key, failure }) => [key, failure.reason, failure.attempts.length]);
    expect(tickets.sort()).toEqual([
      ['m1', 'exhausted', 3],
      ['m2', 'permanent', 1],
    ]);
    expect([(await jobs.done()).length, await sorted(jobs.refunded())]).toEqual([8, ['m1', 'm2']]);
  });

  test('does not wait for the slow handler of another route', async () => {
    const slow = latch();
    const Job = z.object({ id: z.string() });
    const group = consumer({ group: 'jobs', topic: 'JOBS' })
      .on('SLOW', Job, { key: ({ id }) => id, handle: () => slow.opened })
      .on('BULK', Job, { key: ({ id }) => id, handleBatch: () => slow.open() });
    const harness = await startHarness([group]);
    const before = harness.clock.now();
    for (const tag of ['SLOW', 'BULK']) await harness.send(tag, { id: 'a' });
    await harness.settle();
    expect([(await harness.markers()).map(({ state }) => state), harness.clock.now()]).toEqual([
      ['done', 'done'],
      before,
    ]);
  });

  test('is made without a message that is stuck on its way', async () => {
    const first = latch();
    const holdUp = { before: async ({ event }) => void (event.key === 'm0' && (await first.opened)) };
    const jobs = await startBatches({ middleware: { message: [holdUp] } }, () => first.open());
    await jobs.sendMany(4);
    await jobs.runUntilIdle();
    expect([sizes(jobs), (await jobs.done()).length]).toEqual([[3, 1], 4]);
  });

  test('has as many bodies as fit the memory', async () => {
    const jobs = await startBatches({ memory: 128 });
    await jobs.sendMany(7, () => ({ text: 'x'.repeat(400_000) }));
    await jobs.runUntilIdle();
    expect([Math.max(...sizes(jobs)), await sorted(jobs.done())]).toEqual([expect.toBeOneOf([2, 3]), ids(7)]);
  });
});

describe('a call that throws', () => {
  test('is halved until the message at fault is alone, and only that one spends attempts', async () => {
    const jobs = await startBatches({ retry: { max: 1 } }, (batch) => has(batch, 'm37') && fail());
    await jobs.sendMany(100);
    await jobs.settle();
    expect([await jobs.spent(), (await jobs.done()).length]).toEqual([{ m37: 1 }, 99]);
    expect(jobs.sink.length).toBeLessThanOrEqual(15);
    await jobs.runUntilIdle();
    expect([await jobs.ticketed(), await jobs.refunded(), new Set(await jobs.done()).size]).toEqual([
      ['m37'],
      ['m37'],
      99,
    ]);
  });

  test('does not give its neighbours up with a PermanentError', async () => {
    const jobs = await startBatches({}, (batch) => {
      if (has(batch, 'm2') || has(batch, 'm9')) throw new PermanentError('bad row');
    });
    await jobs.sendMany(12);
    await jobs.runUntilIdle();
    expect([await jobs.ticketed(), (await jobs.done()).length]).toEqual([['m2', 'm9'], 10]);
  });

  test('keeps the failure of an entry that it had failed, and runs the other again', async () => {
    const jobs = await startBatches({ retry: { max: 0 }, breaker: false }, (batch) => {
      if (!has(batch, 'm0')) return;
      batch.find(({ key }) => key === 'm0').fail(new Error('its own'));
      fail('rolled back');
    });
    await jobs.sendMany(2);
    await jobs.runUntilIdle();
    expect([sizes(jobs), await jobs.done()]).toEqual([[2, 1], ['m1']]);
    expect(await jobs.tickets()).toMatchObject([{ key: 'm0', failure: { error: { message: 'its own' } } }]);
  });

  test('leaves nothing for the next call: no change to a payload, and no write that comes late', async () => {
    const seen = [];
    const jobs = await startBatches({ retry: { max: 0 }, breaker: false }, (batch) =>
      Promise.all(
        batch.map(async ({ payload, tx, tables }) => {
          seen.push(payload.cents);
          payload.cents *= 100;
          if (payload.id === 'm0') fail();
          await new Promise((resolve) => setTimeout(resolve, 20));
          tx.put({ TableName: tables.orders, Item: { orderId: `total ${payload.id}`, cents: payload.cents } });
        }),
      ),
    );
    await jobs.sendMany(4, () => ({ cents: 5 }));
    await jobs.runUntilIdle();
    const totals = (await jobs.tables()).orders.flatMap(({ cents }) => cents ?? []);
    expect([new Set(seen), totals, await jobs.ticketed()]).toEqual([new Set([5]), [500, 500, 500], ['m0']]);
  });

  test.each([
    ['a list of promises', (batch) => batch.map(async ({ payload }) => payload.id === 'm1' && fail())],
    ['Promise.allSettled', (batch) => Promise.allSettled(batch.map(async ({ key }) => key === 'm1' && fail()))],
    // biome-ignore lint/suspicious/useIterableCallbackReturn: this is the mistake under test
    ['forEach', (batch) => batch.forEach(({ key }) => sleep(5).then(() => key === 'm1' && fail()))],
    [
      'one error for every entry',
      (batch) => {
        const cause = new Error('bad row');
        if (has(batch, 'm1')) for (const entry of batch) entry.fail(new Error(entry.key, { cause }));
      },
    ],
    ['a promise that nobody awaits', (batch) => void (has(batch, 'm1') && Promise.reject(new Error('lost')))],
    ['batchItemFailures', (batch) => ({ batchItemFailures: has(batch, 'm1') ? [{ itemIdentifier: 'm1' }] : [] })],
  ])('includes one that reports its failure by %s', async (_, then) => {
    const jobs = await startBatches({ retry: { max: 0 }, breaker: false }, then);
    await jobs.sendMany(4);
    await jobs.runUntilIdle();
    expect([await jobs.ticketed(), await sorted(jobs.done())]).toEqual([['m1'], ['m0', 'm2', 'm3']]);
  });

  test('ends for each entry before its halves begin', async () => {
    const paid = [];
    const jobs = await startBatches({ retry: { max: 0 } }, (batch) =>
      Promise.all(
        batch.map(async ({ key }) => {
          if (key === 'm0') fail();
          if (!paid.includes(key)) await sleep(50).then(() => paid.push(key));
        }),
      ),
    );
    await jobs.sendMany(8);
    await jobs.runUntilIdle();
    expect(paid.sort()).toEqual(ids(8).slice(1));
  });

  test('aborts the signal of other work that it has started, which would overwrite a later message', async () => {
    const stored = {};
    const writes = [];
    const jobs = await startBatches({ ordered: true, retry: { max: 0 } }, (batch) => {
      const own = Array.from(batch, async ({ payload: { id, line }, signal }) => {
        if (id === 'b1') fail();
        if (id === 'a1' && batch.length > 1) await sleep(1_000, undefined, { signal });
        stored[line] = id;
      });
      writes.push(...own);
      return Promise.all(own);
    });
    for (const id of ['a1', 'b1', 'a2']) await jobs.send({ id, line: id[0] });
    await jobs.runUntilIdle();
    await Promise.allSettled(writes);
    expect([await jobs.done(), stored]).toEqual([['a1', 'a2'], { a: 'a2' }]);
  });

  test('has eight of its parts under way at most', async () => {
    let [now, most] = [0, 0];
    const jobs = await startBatches({}, async () => {
      most = Math.max(most, ++now);
      await sleep(1);
      now--;
      fail();
    });
    await jobs.sendMany(40);
    await jobs.runFor('2s');
    expect([most, Object.values(await jobs.spent())]).toEqual([8, Array(40).fill(1)]);
  });

  test('runs the middleware again for each call, whose writes commit once', async () => {
    const audit = {
      before: ({ event: { tx, tables, key } }) =>
        tx.put({ TableName: tables.orders, Item: { orderId: `audit ${key}` } }),
    };
    const options = { middleware: { message: [audit] }, retry: { max: 0 }, breaker: false };
    const jobs = await startBatches(options, (batch) => has(batch, 'm0') && fail());
    await jobs.sendMany(3);
    await jobs.runFor('1s');
    const audited = (await jobs.tables()).orders.map(({ orderId }) => orderId).filter((id) => /audit m[12]/.test(id));
    expect([audited.sort(), await sorted(jobs.done())]).toEqual([
      ['audit m1', 'audit m2'],
      ['m1', 'm2'],
    ]);
  });
});

test("a bulk call in the first entry's step is made for messages that come later too", async () => {
  const sent = [];
  const jobs = await startBatches({}, async (batch) => {
    await batch[0].step('bulk', () => void sent.push(...batch.map(({ key }) => key)));
    if (batch[0].key === 'a' && batch[0].attempt === 1) batch[0].fail(new Error('once'));
  });
  await jobs.send({ id: 'a' });
  await jobs.runFor('2s');
  jobs.clock.advanceTo(jobs.clock.now() + 10_000);
  await jobs.send({ id: 'b' });
  await jobs.runUntilIdle();
  expect([sent, await sorted(jobs.done())]).toEqual([
    ['a', 'b'],
    ['a', 'b'],
  ]);
});

test('a fail() that comes after the commit opens an incomplete ticket', async () => {
  let late: (error: Error) => void;
  const jobs = await startBatches({}, ([first]) => {
    late ??= first.fail;
  });
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  late(new Error('too late'));
  await jobs.send({ id: 'next' });
  await jobs.runUntilIdle();
  expect(await jobs.tickets()).toMatchObject([{ key: 'm0', failure: { reason: 'incomplete' } }]);
});

describe('an outage error', () => {
  const down = () => Promise.reject(refused());

  test('is not split while no call succeeds, and spends nothing', async () => {
    let isDown = true;
    const jobs = await startBatches({ breaker: false }, () => isDown && down());
    await jobs.sendMany(100);
    await jobs.runFor('30s');
    expect(sizes(jobs)).toEqual([100, 100]);
    await jobs.runFor('10m');
    const deliveries = jobs.events.length / 100;
    expect(jobs.sink.length).toBeLessThanOrEqual(3 * deliveries);
    isDown = false;
    await jobs.runUntilIdle();
    expect([await jobs.spent(), (await jobs.done()).length]).toEqual([{}, 100]);
  });

  test('opens the breaker once enough calls have met it', async () => {
    const jobs = await startBatches({ breaker: { minimum: 3 } }, down);
    for (const call of 'abc') {
      expect(jobs.openings()).toBe(0);
      for (const n of [1, 2, 3]) await jobs.send({ id: call + n });
      await jobs.runFor('2s');
    }
    expect(jobs.openings()).toBe(1);
  });

  test('is split at once if the call before it succeeded', async () => {
    const jobs = await startBatches({}, (batch) => has(batch, 'm5') && down());
    await jobs.send({ id: 'earlier' });
    await jobs.runUntilIdle();
    await jobs.sendMany(100);
    await jobs.settle();
    expect([(await jobs.done()).length, await jobs.spent(), jobs.openings()]).toEqual([100, {}, 0]);
  });

  test('stops being split when both halves meet it', async () => {
    const jobs = await startBatches({}, (batch) => !has(batch, 'earlier') && down());
    await jobs.send({ id: 'earlier' });
    await jobs.runUntilIdle();
    await jobs.sendMany(100);
    await jobs.settle();
    expect(sizes(jobs)).toEqual([1, 100, 50, 50]);
  });

  test.each([10, 100])(
    'of one message among %i does not hold the others in a group with no other traffic',
    async (count) => {
      const jobs = await startBatches({}, (batch) => has(batch, 'm5') && down());
      await jobs.sendMany(count);
      await jobs.runFor('15m');
      expect([(await jobs.done()).length, await jobs.spent()]).toEqual([count - 1, {}]);
      expect(jobs.openings()).toBe(0);
    },
  );
});

describe('a call that does not end', () => {
  const ONCE = { retry: { max: 0 }, breaker: false, timeout: '8s' };

  test.each([
    ['obeys its signal', (clock, signal) => clock.sleep(60_000, signal).then(() => signal.throwIfAborted())],
    ['ignores it', () => new Promise(() => {})],
  ])('and %s costs only the message at fault an attempt', async (_, hang) => {
    const jobs = await startBatches(ONCE, (batch) => has(batch, 'm3') && hang(jobs.embedded.clock, batch[0].signal));
    await jobs.sendMany(6);
    await jobs.tickUntilEmpty(20);
    await jobs.runUntilIdle();
    expect([await jobs.ticketed(), await sorted(jobs.done())]).toEqual([['m3'], ['m0', 'm1', 'm2', 'm4', 'm5']]);
  });

  test('because its service hangs opens the breaker', async () => {
    const jobs = await startBatches({ timeout: '8s', breaker: { minimum: 3 } }, ([{ signal }]) =>
      jobs.embedded.clock.sleep(60_000, signal).then(() => signal.throwIfAborted()),
    );
    await jobs.sendMany(32);
    await jobs.tickUntilEmpty(1);
    expect([jobs.openings(), await jobs.spent()]).toEqual([1, {}]);
  });

  test('because its time went on waiting for a straggler costs no attempt', async () => {
    const before = async ({ event }) => {
      if (event.key !== 'm1' || jobs.events.length > 0) return;
      await sleep(20);
      jobs.clock.advanceTo(jobs.clock.now() + 6_100);
      await sleep(20);
    };
    const jobs = await startBatches({ ...ONCE, middleware: { message: [{ before }] } }, ([{ signal }]) =>
      signal.throwIfAborted(),
    );
    await jobs.sendMany(2);
    await jobs.runUntilIdle();
    expect(await jobs.done()).toContain('m0');
  });

  test('because it is too large for the timeout goes on in smaller calls', async () => {
    const jobs = await startBatches(ONCE, async (batch) => {
      await jobs.embedded.clock.sleep(batch.length * 1_000, batch[0].signal);
      batch[0].signal.throwIfAborted();
    });
    await jobs.sendMany(8);
    await jobs.tickUntilEmpty(20);
    expect([await sorted(jobs.done()), await jobs.spent()]).toEqual([ids(8), {}]);
  });

  test('because it crashes is traced to its message', async () => {
    const jobs = await startBatches({ retry: { max: 0 } }, (batch) => has(batch, 'm7') && jobs.crash());
    await jobs.sendMany(30);
    await jobs.runUntilIdle();
    expect([await jobs.ticketed(), (await jobs.done()).length]).toEqual([['m7'], 29]);
  });
});

test('an ordered group has one message of an order key in a call, in order, and a failure holds only its own key', async () => {
  let broken = true;
  const jobs = await startBatches(
    { ordered: true, retry: { max: 0 }, breaker: false },
    (batch) => broken && has(batch, 'b2') && fail(),
  );
  for (const id of ['a1', 'a2', 'a3', 'b1', 'b2', 'b3', 'c1', 'c2']) await jobs.send({ id, line: id[0] });
  await jobs.runUntilIdle();
  expect([jobs.sink[0].toSorted(), await jobs.ticketed()]).toEqual([['a1', 'b1', 'c1'], ['b2']]);
  broken = false;
  await sendOnly(jobs.operations, (await jobs.operations.createReplay({ selection: ALL, confirmed: true })).id);
  await jobs.runUntilIdle();
  const lines = (await jobs.tables()).orders.filter(({ orderId }) => orderId.startsWith('done'));
  expect(jobs.sink.filter((call) => new Set(call.map((id) => id[0])).size < call.length)).toEqual([]);
  expect(lines.map(({ entries }) => entries.join()).sort()).toEqual(['a1,a2,a3', 'b1,b2,b3', 'c1,c2']);
});

test('messages that read one row in a call lose races and spend no attempt', async () => {
  const jobs = await startBatches(
    { retry: { max: 0 } },
    async (batch) => {
      const [{ db, tables }] = batch;
      const Key = { orderId: 'count' };
      const { Item } = await db.send(new GetCommand({ TableName: tables.orders, Key, ConsistentRead: true }));
      for (const { tx } of batch) {
        const condition = { ConditionExpression: 'n = :n', ExpressionAttributeValues: { ':n': Item.n } };
        tx.put({ TableName: tables.orders, Item: { ...Key, n: Item.n + 1 }, ...condition });
      }
    },
    { rows: { orders: [{ orderId: 'count', n: 0 }] } },
  );
  await jobs.sendMany(6);
  await jobs.runUntilIdle();
  expect([(await jobs.tables()).orders.find(({ n }) => n).n, await jobs.spent()]).toEqual([6, {}]);
});

test('a route has one kind of handler', () => {
  const route = (handlers) =>
    topologyFor([consumer({ group: 'g', topic: 'T' }).on('A', z.any(), { key() {}, ...handlers })]);
  expect(() => route({})).toThrow('on[0] is not valid, but a route has either handle or handleBatch');
  expect(() => route({ handle() {}, handleBatch() {} })).toThrow('either handle or handleBatch');
});
