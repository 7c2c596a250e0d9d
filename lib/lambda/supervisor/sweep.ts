import { MINUTE_MS } from '../../core/duration.ts';
import type { ItemKey } from '../../core/item.ts';
import { type DueTask, duePartition, SHARDS } from '../../store/due.ts';
import { toAttributes } from '../../store/marshalling.ts';
import type { Stores } from '../../store/stores.ts';
import type { Write } from '../../store/writer.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

interface DueItem extends ItemKey {
  dueAt: number;
  summary: { chore: DueTask };
}

/** For each shard in one run. What is left is the oldest in the next. */
const BATCH = 500;
const LONGEST_PAUSE_MS = 60 * MINUTE_MS;

async function dueItems({ table }: Stores, shard: number, until: number): Promise<DueItem[]> {
  const { items } = await table.query<DueItem>({
    IndexName: 'byDue',
    KeyConditionExpression: 'duePk = :pk AND dueAt <= :until',
    values: { ':pk': duePartition(shard), ':until': until },
    Limit: BATCH,
  });
  return items;
}

/**
 * Nudges what has waited too long, and removes the bodies of records that are past. Of the stopped groups it nudges
 * only the `starved`, whose breaker has nothing else to probe with.
 */
export async function sweep(stores: Stores, running: GroupTopology[], starved: GroupTopology[]): Promise<void> {
  const { table, clock, log } = stores;

  async function doChore({ pk, sk, dueAt, summary: { chore } }: DueItem): Promise<void> {
    const now = clock.now();
    // The index lags, so the item may have changed since.
    const stillDue = { TableName: table.name, Key: toAttributes({ pk, sk }), ConditionExpression: 'dueAt = :was' };
    if ('remove' in chore) {
      const remove: Write = { Delete: { ...stillDue, ExpressionAttributeValues: toAttributes({ ':was': dueAt }) } };
      if ((await table.write([remove])).size === 0) await Promise.all(chore.remove.map(stores.bodies.remove));
      return;
    }
    const group = [...running, ...starved].find(({ group }) => group === chore.group);
    if (group) await stores.queues(group).nudge(chore.nudge);
    const backoff = Math.min(Math.max((now - chore.since) / 2, MINUTE_MS), LONGEST_PAUSE_MS);
    const pause = group && running.includes(group) ? backoff : 5 * MINUTE_MS;
    const deadline = chore.deadline !== undefined && chore.deadline > now ? chore.deadline : Number.POSITIVE_INFINITY;
    const values = toAttributes({ ':was': dueAt, ':next': Math.round(Math.min(now + pause, deadline)) });
    await table.write([
      { Update: { ...stillDue, UpdateExpression: 'SET dueAt = :next', ExpressionAttributeValues: values } },
    ]);
  }

  await Promise.all(
    Array.from({ length: SHARDS }, async (_, shard) => {
      for (const item of await dueItems(stores, shard, clock.now())) {
        await doChore(item).catch((error) =>
          log.error('The sweep left an item for its next run', { item: item.pk, error }),
        );
      }
    }),
  );
}
