import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from '../../lib/index.ts';
import { fail, points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

const A1 = { orderId: 'A1' };
const gaps = (attempts) => attempts.slice(1).map(({ at }, before) => (at - attempts[before].at) / 1_000);

async function ticketOf(group) {
  const shop = await startHarness([group]);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  const tickets = await shop.tickets();
  expect([tickets.length, await totalPoints(shop)]).toEqual([1, 0]);
  return tickets[0];
}

test.each(['claim', 'commit'])('a handler that always throws runs 17 times at the levels (%s)', async (idempotency) => {
  const seen = [];
  const { failure } = await ticketOf(points({ idempotency }, (_, { attempt }) => fail(`no ${seen.push(attempt)}`)));
  expect(gaps(failure.attempts)).toEqual([
    10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200,
  ]);
  expect(seen).toEqual(Array.from({ length: 17 }, (_, n) => n + 1));
  expect(failure).toMatchObject({ reason: 'exhausted', key: 'A1', error: { message: 'no 17' } });
  expect(failure.error.stack).toContain('retries.test.ts');
});

test.each([
  [{ max: 0 }, []],
  [{ max: 2 }, [10, 30]],
  [{ delays: ['1s', '12h'] }, [1, 43_200]],
  [{ delays: ['5s'], max: 3 }, [5, 5, 5]],
])('retry: %j waits %j', async (retry, expected) => {
  expect(gaps((await ticketOf(points({ retry }, () => fail()))).failure.attempts)).toEqual(expected);
});

test('RetryLater picks the next delay and spends an attempt', async () => {
  const { failure } = await ticketOf(points({ retry: { max: 2 } }, () => Promise.reject(new RetryLater('7m'))));
  expect(gaps(failure.attempts)).toEqual([420, 420]);
});

test('PermanentError skips the retries', async () => {
  const { failure } = await ticketOf(points({}, () => Promise.reject(new PermanentError('closed account'))));
  expect(failure).toMatchObject({
    reason: 'permanent',
    attempts: [{ at: START }],
    error: { message: 'closed account' },
  });
});

test.each([['text'], [undefined], [null], [{ code: 7 }]])('throwing %j is a failure like any other', async (thrown) => {
  const { failure } = await ticketOf(points({ retry: { max: 1 } }, () => Promise.reject(thrown)));
  expect(failure.attempts).toHaveLength(2);
});

test('a batch fails per message', async () => {
  const shop = await startHarness([
    points({}, ({ orderId }, { attempt }) => orderId === 'A1' && attempt < 3 && fail()),
  ]);
  for (let n = 0; n < 5; n++) await shop.send('PAID', { orderId: `A${n}` });
  await shop.settle();
  expect(await totalPoints(shop)).toBe(40);
  await shop.runUntilIdle();
  expect([await totalPoints(shop), shop.clock.now() - START]).toEqual([50, 40_000]);
});

test.each(['claim', 'commit'])('of a batch, only the message that kills the process is ticketed (%s)', async (mode) => {
  const shop = await startHarness([
    points({ idempotency: mode, retry: { max: 2 } }, async ({ orderId }) => {
      await new Promise(setImmediate);
      if (orderId === 'A4') await shop.platformFor('test-dev-group-points').exit();
    }),
  ]);
  for (let n = 0; n < 10; n++) await shop.send('PAID', { orderId: `A${n}` });
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([
    { key: 'A4', failure: { reason: 'exhausted', error: { name: 'Crash' } } },
  ]);
  expect(await totalPoints(shop)).toBe(90);
  expect((await shop.markers()).filter(({ spent }) => spent > 0)).toMatchObject([{ key: 'A4', spent: 3 }]);
});

test('the signal fires early enough to record the failure', async () => {
  const { failure } = await ticketOf(
    points(
      { timeout: '1s', retry: { max: 0 } },
      (_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason))),
    ),
  );
  expect(failure.error.name).toBe('TimeoutError');
});

test('a handler that ignores its signal keeps its lease, and its attempt counts', async () => {
  const { failure } = await ticketOf(points({ timeout: '1s', retry: { max: 0 } }, () => new Promise(() => {})));
  expect(failure.error.message).toContain('ignored its signal');
  expect(failure.at - START).toBeGreaterThanOrEqual(6_000);
});

test('a new message for a dead-lettered key has a fresh budget, and its commit resolves the ticket', async () => {
  let failures = 3;
  const shop = await startHarness([points({ retry: { max: 1 } }, () => failures-- > 0 && fail())]);
  await shop.send('PAID', A1);
  await shop.runFor('2m');
  expect(await shop.tickets()).toHaveLength(1);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toMatchObject([10, [{ status: 'resolved' }]]);
});

test('copies of a poison message share its retries and its ticket', async () => {
  let runs = 0;
  const shop = await startHarness([points({ retry: { max: 2 } }, () => fail(`run ${++runs}`))]);
  for (let copy = 0; copy < 3; copy++) await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect([runs, (await shop.tickets()).length]).toEqual([3, 1]);
});

test('a tag that the consumer does not know yet is retried, and handled after the deploy', async () => {
  const before = points();
  const after = before.on('BONUS', before.routes[0].schema, before.routes[0]);
  const shop = await startHarness([after]);
  shop.replace(before, shop.topology.groups[0]);
  await shop.send('BONUS', A1);
  await shop.runFor('1m');
  shop.replace(after, shop.topology.groups[0]);
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toEqual([10, []]);
});

test('a tag that stays unknown is ticketed', async () => {
  const known = points({ retry: { max: 1 } });
  const shop = await startHarness([known.on('BONUS', known.routes[0].schema, known.routes[0])]);
  shop.replace(known, shop.topology.groups[0]);
  await shop.send('BONUS', A1);
  await shop.runUntilIdle();
  expect((await shop.tickets())[0].failure.error.message).toContain('no route for the tag "BONUS"');
});
