import { expect, test } from 'vitest';
import { digest } from '../../lib/core/digest.ts';
import { MINUTE_MS } from '../../lib/core/duration.ts';
import { openBreaker, pause, resume } from '../../lib/core/group-state.ts';
import { newHeld } from '../../lib/core/held.ts';
import { toHeldItem } from '../../lib/store/held/held-item.ts';
import { points } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

async function start(ordered = true) {
  const harness = await startHarness([points({ ordered })]);
  const { table, groupStates } = harness.stores;
  let count = 0;
  return {
    change: (change) => groupStates.update('points', change),
    async store(reason: string, minutesAgo: number, status = 'parked') {
      const envelope = {
        id: digest(String(count++)),
        topic: 'ORDERS',
        tag: 'PAID',
        keys: [],
        messageId: 'm',
        body: {},
      };
      const item = toHeldItem({ ...newHeld('points', envelope, START - minutesAgo * MINUTE_MS), status }, START);
      await table.write([table.put({ ...item, summary: { ...item.summary, reason } })]);
    },
    /** What one run of the supervisor reports. */
    async reported() {
      const before = harness.metrics.length;
      await harness.embedded.lambda.invoke(harness.topology.supervisor.name, {});
      return harness.metrics.slice(before).flatMap(({ LineAge }) => LineAge ?? []);
    },
  };
}

test('the supervisor reports the longest wait in a line, past older records that are in none', async () => {
  const { store, reported } = await start();
  for (let at = 0; at < 80; at++) await store(at % 2 ? 'early' : 'waiting', 500);
  await store('behind', 400, 'released');
  expect(await reported()).toEqual([0]);
  for (const minutesAgo of [5, 90, 20, 1]) await store('behind', minutesAgo);
  expect(await reported()).toEqual([5_400]);
});

test('an unordered group reports no line', async () => {
  expect(await (await start(false)).reported()).toEqual([]);
});

test.each([
  ['pause', (state) => pause(state, 'ann', 'a migration', START)],
  ['breaker', (state) => openBreaker(state, 'the bank is down', START, START)],
])('a line is not reported during a %s, and its wait starts anew afterwards', async (_, stop) => {
  const { store, change, reported } = await start();
  await store('behind', 90);
  await change(stop);
  expect(await reported()).toEqual([]);
  await change((state) => resume(state, START - 2 * MINUTE_MS));
  expect(await reported()).toEqual([120]);
});
