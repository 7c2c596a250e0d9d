import { randomUUID } from 'node:crypto';
import { HORIZON_MS, type Tally } from '../core/breaker.ts';
import { type GroupState, RUNNING } from '../core/group-state.ts';
import { expiryAfter, type Item, type ItemKey, stamp } from '../core/item.ts';
import type { StateTable } from './state-table.ts';
import { RACED, untilWritten } from './writer.ts';

interface StateItem extends Item {
  state: GroupState;
}

interface TallyItem extends Item {
  tally: Tally;
}

export interface GroupStateStore {
  get(group: string): Promise<GroupState>;
  /** The state and the latest tallies, newest first, in one call. */
  read(
    group: string,
    tallies: number,
    options?: { consistent: boolean },
  ): Promise<{ state: GroupState; tallies: Tally[] }>;
  /** Returns the state afterwards. `change` returns undefined to leave it as it is. */
  update(group: string, change: (state: GroupState) => GroupState | undefined): Promise<GroupState>;
  /** Each tally is an item of its own, so instances never write the same one. */
  report(group: string, tally: Tally): Promise<void>;
}

/** It sorts after the tallies, so a descending query starts with it. */
const stateKey = (group: string): ItemKey => ({ pk: `${group}#group`, sk: 'wanted' });

export function createGroupStateStore(table: StateTable): GroupStateStore {
  return {
    get: async (group) => (await table.get<StateItem>(stateKey(group)))?.state ?? RUNNING,

    async read(group, tallies, options) {
      const { items } = await table.query<Partial<StateItem & TallyItem>>({
        KeyConditionExpression: 'pk = :pk',
        values: { ':pk': stateKey(group).pk },
        ScanIndexForward: false,
        Limit: tallies + 1,
        ConsistentRead: options?.consistent,
        // A later release's tallies outlast a rollback by hours, and must not stop the group.
        dispensable: 'tally#',
      });
      return { state: items[0]?.state ?? RUNNING, tallies: items.flatMap(({ tally }) => tally ?? []) };
    },

    update: (group, change) =>
      untilWritten(`The state of ${group}`, async () => {
        const item = await table.get<StateItem>(stateKey(group));
        const before = item?.state ?? RUNNING;
        const state = change(before);
        if (!state) return before;
        const unmet = await table.write([table.swap(item, stamp<StateItem>({ ...stateKey(group), state }))]);
        return unmet.size === 0 ? state : RACED;
      }),

    async report(group, tally) {
      const sk = `tally#${new Date(tally.at).toISOString()}#${randomUUID().slice(0, 8)}`;
      const expiresAt = expiryAfter(tally.at, HORIZON_MS / 1_000);
      await table.write([table.put(stamp<TallyItem>({ pk: stateKey(group).pk, sk, tally, expiresAt }))]);
    },
  };
}
