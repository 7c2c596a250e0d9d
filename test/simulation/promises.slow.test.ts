import { beforeAll, expect, test } from 'vitest';
import { buildSimulator } from './simulator.ts';

let simulate: Awaited<ReturnType<typeof buildSimulator>>;
beforeAll(async () => {
  simulate = await buildSimulator();
});

test.each([1, 2, 3, 4, 5, 6, 7, 8])('seed %i keeps the four promises', async (seed) => {
  const { violations, faults } = await simulate(seed);
  expect(violations).toEqual([]);
  expect(Object.keys(faults)).toEqual(
    expect.arrayContaining(['death', 'freeze', 'lost response', 'duplicate delivery']),
  );
});

test('a seed replays exactly, and another one differs', async () => {
  const [first, again, other] = [await simulate(9), await simulate(9), await simulate(10)];
  expect([...first.violations, ...other.violations]).toEqual([]);
  expect(again).toEqual(first);
  expect(other.history).not.toBe(first.history);
});
