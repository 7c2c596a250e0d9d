import { expiryAfter, type Item, stamp } from '../core/item.ts';
import { type StateTable, toItem } from './state-table.ts';

/** The right to rerun a handler that lost a race for one business item. */
export interface ItemTurn extends Item {
  /** When others may take it from a holder that has died. */
  until: number;
}

const KEPT_SECONDS = 3_600;

/** Takes the turn if it is still `expected`. Otherwise gives the one that was found, if any. */
export async function takeTurn(
  table: StateTable,
  { group, entity, until }: { group: string; entity: string; until: number },
  expected: ItemTurn | undefined,
): Promise<{ taken: ItemTurn } | { found: ItemTurn | undefined }> {
  const key = { pk: `${group}#turn#${entity}`, sk: 'turn' };
  const taken = stamp<ItemTurn>({ ...key, until, expiresAt: expiryAfter(until, KEPT_SECONDS) });
  const write = table.swap(expected, taken);
  const unmet = await table.write([write]);
  return unmet.size === 0 ? { taken } : { found: toItem<ItemTurn>(unmet.get(write)) };
}
