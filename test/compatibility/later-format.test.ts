import { expect, test } from 'vitest';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

test('a group whose state has a later format is not taken for running', async () => {
  const shop = await startHarness([points()]);
  const { table, groupStates } = shop.stores;
  const later = { pk: 'points#group', sk: 'wanted', v: 2, token: 'later', wanted: 'paused' };
  await table.write([table.put(later)]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();

  expect(await totalPoints(shop)).toBe(0);
  await expect(groupStates.read('points', 1)).rejects.toThrow('has format 2, which this release cannot read');

  await table.write([table.delete(later)]);
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(10);
});

test('a tally of a later format does not stop its group', async () => {
  const shop = await startHarness([points()]);
  const { table } = shop.stores;
  await table.write([table.put({ pk: 'points#group', sk: 'tally#2026', v: 2, token: 'later' })]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  expect(await totalPoints(shop)).toBe(10);
});
