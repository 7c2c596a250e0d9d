import { expect, test } from 'vitest';
import { markerKey } from '../../lib/core/marker.ts';
import { readTables } from '../../lib/local/pipeline-contents.ts';
import { deliver } from '../support/deliver.ts';
import { fail, latch, points } from '../support/groups.ts';
import { START } from '../support/harness.ts';
import { onDynoxide } from '../support/on-dynoxide.ts';
import { gateway } from '../support/steps.ts';

test('on dynoxide, full-size results outlast a failure and a stalled worker, who then stores nothing', async () => {
  const bank = gateway();
  const [reached, frozen] = [latch(), latch()];
  const large = '字'.repeat(5_400);
  const results = [];
  const group = points({}, async (_, { step }) => {
    results.push(
      await Promise.all([step('charge', bank.call('charge')), step('a', () => large), step('b', () => large)]),
    );
    if (results.length === 1) fail();
    await step(
      'book',
      bank.call('book', () => results.length === 2 && (reached.open() ?? frozen.opened)),
    );
  });
  const { topology, clock, platform, stage, local } = await onDynoxide(group);
  const run = () => deliver({ topology, clock, stage, platformFor: () => platform }, group, { orderId: 'A1' });

  expect(await run()).toMatchObject({ outcome: 'retry' });
  clock.advanceTo(START + 60_000);
  const stalled = run();
  await reached.opened;
  clock.advanceTo(START + 120_000);
  expect(await run()).toMatchObject({ outcome: 'handled' });
  frozen.open();
  expect(await stalled).toMatchObject({ outcome: 'duplicate' });

  const { steps } = await stage.stores.table.get(markerKey('points', 'ORDERS', 'PAID', 'A1'));
  expect(results).toEqual(Array(3).fill([{ id: 'charge-1' }, large, large]));
  expect([steps.at(-1).result, bank.keys('book')]).toEqual([
    '{"id":"book-2"}',
    Array(2).fill(steps.at(-1).idempotencyKey),
  ]);
  expect([(await readTables(stage)).accounts, (await readTables(local)).accounts]).toEqual([
    [{ userId: 'u1', points: 10 }],
    [],
  ]);
});
