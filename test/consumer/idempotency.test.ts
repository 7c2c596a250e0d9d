import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../lib/core/duration.ts';
import { deliver } from '../support/deliver.ts';
import { fail, latch, points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

const A1 = { orderId: 'A1' };

describe.each(['claim', 'commit'])('in %s mode', (idempotency) => {
  test('copies of a key have one effect, in one batch or in later ones', async () => {
    const shop = await startHarness([points({ idempotency })]);
    for (let copy = 0; copy < 3; copy++) await shop.send('PAID', A1);
    await shop.settle();
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect(await totalPoints(shop)).toBe(10);
    expect(shop.events.map(({ outcome }) => outcome).sort()).toEqual([
      'duplicate',
      'duplicate',
      'duplicate',
      'handled',
    ]);
  });

  test('two messages that share a message ID are both handled', async () => {
    const shop = await startHarness([points({ idempotency })]);
    await shop.send('PAID', A1, { messageId: 'SAME' });
    await shop.send('PAID', { orderId: 'A2' }, { messageId: 'SAME' });
    await shop.runUntilIdle();
    expect(await totalPoints(shop)).toBe(20);
  });

  test('ten messages of a batch that update one item all succeed on their first attempt', async () => {
    const shop = await startHarness([points({ idempotency })]);
    for (let order = 0; order < 10; order++) await shop.send('PAID', { orderId: `A${order}` });
    await shop.settle();
    expect(await totalPoints(shop)).toBe(100);
    expect((await shop.markers()).map(({ attempts }) => attempts)).toEqual(Array(10).fill([{ at: START }]));
  });

  test('a duplicate inside a batch transaction does not harm its neighbours', async () => {
    const group = points({ idempotency });
    const shop = await startHarness([group]);
    await deliver(shop, group, { orderId: 'A3', userId: 'u3' });
    for (let n = 0; n < 10; n++) await shop.send('PAID', { orderId: `A${n}`, userId: `u${n}` });
    await shop.settle();
    expect((await shop.tables()).accounts.map((row) => row.points)).toEqual(Array(10).fill(10));
  });

  test('a crash after the handler repeats the outside call with the same key, and writes once', async () => {
    const outside = [];
    const shop = await startHarness([
      points({ idempotency }, async (_, { idempotencyKey }) => {
        if (outside.push(idempotencyKey) === 1) await shop.platformFor('test-dev-group-points').exit();
      }),
    ]);
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect(outside).toEqual([expect.stringMatching(/^[0-9a-f]{32}$/), outside[0]]);
    expect(await totalPoints(shop)).toBe(10);
  });

  test('a copy does not hurry the retries of its key', async () => {
    const shop = await startHarness([points({ idempotency }, (_, { attempt }) => attempt > 1 || fail())]);
    await shop.send('PAID', A1);
    await shop.runFor('3s');
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect((await shop.markers())[0].attempts).toEqual([{ at: START, error: 'boom' }, { at: START + 10_000 }]);
    expect(await totalPoints(shop)).toBe(10);
  });

  test('a marker that has expired but is not deleted yet no longer counts', async () => {
    const shop = await startHarness([points({ idempotency })]);
    for (const [days, total] of [
      [0, 10],
      [29, 10],
      [31, 20],
    ]) {
      shop.clock.advanceTo(START + days * DAY_MS);
      await shop.send('PAID', A1);
      await shop.runUntilIdle();
      expect(await totalPoints(shop)).toBe(total);
    }
  });

  test('nothing is claimed when no time is left in the invocation', async () => {
    const group = points({ idempotency });
    const shop = await startHarness([group]);
    expect(await deliver(shop, group, A1, { remaining: 2_000 })).toMatchObject({ acknowledged: false, why: 'no-time' });
    expect(await shop.markers()).toEqual([]);
  });
});

/** Starts a delivery, and returns once its handler is running. */
async function stalled(shop, options = {}) {
  const [started, resumed] = [latch(), latch()];
  const group = points(options, () => {
    started.open();
    return resumed.opened;
  });
  const result = deliver(shop, group, A1);
  await started.opened;
  return { result, ...resumed };
}

test('copies that overlap the owner wait, and leave its claim alone', async () => {
  const shop = await startHarness([points()]);
  const owner = await stalled(shop);
  const [claim] = await shop.markers();
  for (const copy of await Promise.all([deliver(shop, points(), A1), deliver(shop, points(), A1)])) {
    expect(copy).toMatchObject({ acknowledged: false, why: 'in-progress' });
  }
  expect(await shop.markers()).toEqual([claim]);
  owner.open();
  expect(await owner.result).toMatchObject({ acknowledged: true, outcome: 'handled' });
  expect(await totalPoints(shop)).toBe(10);
});

test('a copy that arrived while the owner ran is handled when the owner fails', async () => {
  const shop = await startHarness([points()]);
  const owner = await stalled(shop);
  await shop.send('PAID', A1);
  await shop.settle();
  owner.reject(new Error('boom'));
  await owner.result;
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(10);
});

test('the redelivery runs once the lease of a dead owner has ended, and not before', async () => {
  const shop = await startHarness([points()]);
  await stalled(shop);
  const [{ until }] = await shop.markers();
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  const [{ attempts, spent }] = await shop.markers();
  expect(attempts[1].at).toBe(until);
  expect([spent, await totalPoints(shop)]).toEqual([0, 10]);
});

test.each(['commit', 'release'])('a worker that outlives its lease cannot %s', async (action) => {
  const shop = await startHarness([points()]);
  const late = await stalled(shop);
  shop.clock.advanceTo(START + 60_000);
  const successor = await stalled(shop);
  const [claim] = await shop.markers();
  if (action === 'commit') late.open();
  else late.reject(new Error('boom'));
  expect(await late.result).toMatchObject({ acknowledged: false });
  expect([await shop.markers(), await totalPoints(shop)]).toEqual([[claim], 0]);
  successor.open();
  await successor.result;
  expect(await totalPoints(shop)).toBe(10);
});

test('in commit mode, a duplicate whose handler throws is a duplicate', async () => {
  const compensated = [];
  const failing = points(
    { idempotency: 'commit', retry: { max: 0 } },
    () => fail(),
    (order) => compensated.push(order),
  );
  const shop = await startHarness([failing]);
  await deliver(shop, points(), A1);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect(shop.events).toMatchObject([{ outcome: 'duplicate' }]);
  expect([await shop.held(), compensated, await totalPoints(shop)]).toEqual([[], [], 10]);
});

test('commit mode respects the claim of claim mode, so a deploy can switch between them', async () => {
  const shop = await startHarness([points()]);
  const owner = await stalled(shop);
  shop.replace(points(), { ...shop.topology.groups[0], idempotency: 'commit' });
  await shop.send('PAID', A1);
  await shop.settle();
  expect(await totalPoints(shop)).toBe(0);
  owner.open();
  await owner.result;
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(10);
});

test('the same key is another piece of business in another group, topic or tag', async () => {
  const wide = points({ topic: ['ORDERS', 'GIFTS'] });
  const shop = await startHarness([wide.on('BONUS', wide.routes[0].schema, wide.routes[0]), points({ group: 'twin' })]);
  await shop.send('PAID', A1, { topic: 'ORDERS' });
  await shop.send('PAID', A1, { topic: 'GIFTS' });
  await shop.send('BONUS', A1, { topic: 'ORDERS' });
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(40);
});
