import { MINUTE_MS } from '../../core/duration.ts';
import { type DueEntry, dueEntries, postpone, removeIfDue, SHARDS } from '../../store/due.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** For each shard in one run. What is left is the oldest in the next. */
const BATCH = 500;
const LONGEST_PAUSE_MS = 60 * MINUTE_MS;

/**
 * Nudges what has waited too long, and removes the bodies of records that are past. Of the stopped groups it nudges
 * only the `starved`, whose breaker has nothing else to probe with.
 */
export async function sweep(stores: Stores, running: GroupTopology[], starved: GroupTopology[]): Promise<void> {
  const { table, clock, log } = stores;

  async function doTask(entry: DueEntry): Promise<void> {
    const { task } = entry;
    const now = clock.now();
    if ('remove' in task) {
      if (await removeIfDue(table, entry)) await Promise.all(task.remove.map(stores.bodies.remove));
      return;
    }
    const group = [...running, ...starved].find(({ group }) => group === task.group);
    if (group) await stores.queues(group).nudge(task.nudge);
    const backoff = Math.min(Math.max((now - task.since) / 2, MINUTE_MS), LONGEST_PAUSE_MS);
    const pause = group && running.includes(group) ? backoff : 5 * MINUTE_MS;
    const deadline = task.deadline !== undefined && task.deadline > now ? task.deadline : Number.POSITIVE_INFINITY;
    await postpone(table, entry, Math.min(now + pause, deadline));
  }

  await Promise.all(
    Array.from({ length: SHARDS }, async (_, shard) => {
      for (const entry of await dueEntries(table, shard, clock.now(), BATCH)) {
        await doTask(entry).catch((error) =>
          log.error('The sweep left an item for its next run', { item: entry.pk, error }),
        );
      }
    }),
  );
}
