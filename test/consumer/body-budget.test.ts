import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const MIB = 2 ** 20;

/** The most handlers that ran at once, for ten bodies of this size. */
async function mostAtOnce(bytes, options = {}, during = (_) => {}) {
  let [running, most] = [0, 0];
  const slow = async () => {
    most = Math.max(most, ++running);
    for (let turn = 0; turn < 100; turn++) await nextTurn();
    during(shop);
    running--;
  };
  const shop = await startHarness([points({ retry: { max: 0 }, ...options }, slow)]);
  for (let n = 0; n < 10; n++) await shop.send('PAID', { orderId: `A${n}`, pdf: 'x'.repeat(bytes) });
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toEqual([100, []]);
  return most;
}

test.each([
  [100, 512, 10],
  [200_000, 512, 10],
  [1.5 * MIB, 512, 3],
  [1.5 * MIB, 128, 1],
])('of ten bodies of %i bytes, a function of %i MB takes %i at once', async (bytes, memory, most) => {
  expect(await mostAtOnce(bytes, { memory })).toBe(most);
});

test('bodies for which no time is left come back, with no attempt spent', async () => {
  const takeTime = ({ clock }) => clock.advanceTo(clock.now() + 5_000);
  expect(await mostAtOnce(MIB, { memory: 128 }, takeTime)).toBe(1);
});
