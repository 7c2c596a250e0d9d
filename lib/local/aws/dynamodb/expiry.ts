import type { Clock } from '../../../core/clock.ts';
import { DAY_MS, SECOND_MS } from '../../../core/duration.ts';
import type { Item } from './dynalite.ts';
import type { ItemChange } from './storage.ts';

/** DynamoDB takes up to days. A handler that counts on a prompt deletion must fail here too. */
const LATENESS_MS = 2 * DAY_MS;
/** DynamoDB takes an older time for a mistake, and keeps the item. */
const OLDEST_MS = 5 * 365 * DAY_MS;

interface Deletion {
  TableName: string;
  Key: Item;
}

export interface Expiry {
  /** Notes when each written item is to go, if its table has TTL. */
  follow(changes: ItemChange[]): void;
  /** The items to delete by now. */
  takeDue(): Deletion[];
}

/** It sets no timer, so an item that waits to expire never keeps a run going. */
export function createExpiry(clock: Clock): Expiry {
  const waiting = new Map<string, { due: number; deletion: Deletion }>();
  let soonest = Infinity;

  return {
    follow(changes) {
      for (const { table, before, after } of changes) {
        if (!table.timeToLiveAttribute) continue;
        const item = JSON.parse(after ?? before ?? '{}');
        const Key = Object.fromEntries(
          table.KeySchema.map(({ AttributeName }) => [AttributeName, item[AttributeName]]),
        );
        const deletion = { TableName: table.TableName, Key };
        const id = JSON.stringify(deletion);
        const expires = Number(item[table.timeToLiveAttribute]?.N) * SECOND_MS;
        if (after && expires > clock.now() - OLDEST_MS) {
          const due = Math.max(expires, clock.now()) + LATENESS_MS;
          waiting.set(id, { due, deletion });
          soonest = Math.min(soonest, due);
        } else waiting.delete(id);
      }
    },
    takeDue() {
      const now = clock.now();
      if (now < soonest) return [];
      const taken: Deletion[] = [];
      soonest = Infinity;
      for (const [id, { due, deletion }] of waiting) {
        if (due > now) soonest = Math.min(soonest, due);
        else if (waiting.delete(id)) taken.push(deletion);
      }
      return taken;
    },
  };
}
