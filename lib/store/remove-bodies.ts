import type { StoredBody } from '../core/envelope.ts';
import type { BodyStore } from './body-store.ts';
import { type DueEntry, removeIfDue } from './due.ts';
import { type HeldItem, objectsOf } from './held/held-item.ts';
import { OUTBOX_ITEMS, type OutboxRow, rowKey } from './outbox/outbox-row.ts';
import type { StateTable } from './state-table.ts';

/** Removes a due item and its bodies. A write that lands late can bring a removal back, so what is in use is kept. */
export async function removeBodies(
  table: StateTable,
  store: BodyStore,
  entry: DueEntry,
  bodies: StoredBody[],
): Promise<void> {
  const inUse = await objectsInUse(table, entry);
  if (!(await removeIfDue(table, entry))) return;
  await Promise.all(bodies.filter((body) => 's3' in body && !inUse.includes(body.s3)).map(store.remove));
}

async function objectsInUse(table: StateTable, { pk, sk }: DueEntry): Promise<string[]> {
  if (sk.startsWith('body#')) return objectsOf((await table.get<HeldItem>({ pk, sk: 'held' }))?.held);
  const row = sk === 'cleanup' ? await table.get<OutboxRow>(rowKey(pk.slice(OUTBOX_ITEMS.length))) : undefined;
  return row && 's3' in row.messages ? [row.messages.s3] : [];
}
