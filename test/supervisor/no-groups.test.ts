import { expect, test } from 'vitest';
import { OUTBOX_GROUP } from '../../lib/core/held.ts';
import { stamp } from '../../lib/core/item.ts';
import { due } from '../../lib/store/due.ts';
import { START, startHarness } from '../support/harness.ts';

test("a stage that only produces has the outbox's tickets counted, and what is left of its rows removed", async () => {
  const { stores, embedded, topology, metrics } = await startHarness([]);
  const { table } = stores;
  const leftover = stamp({
    pk: 'outbox##gone',
    sk: 'cleanup',
    ...due('gone', START),
    summary: { chore: { remove: [] } },
  });
  await table.write([table.put(leftover)]);

  await embedded.lambda.invoke(topology.supervisor.name, {});

  expect(metrics).toContainEqual(expect.objectContaining({ Group: OUTBOX_GROUP, OpenTickets: 0 }));
  expect(await table.get(leftover)).toBeUndefined();
});
