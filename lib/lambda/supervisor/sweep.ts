import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import { type GroupState, isLongStop, statusOf } from '../../core/group-state.ts';
import { type DueEntry, dueEntries, postpone, SHARDS } from '../../store/due.ts';
import { removeBodies } from '../../store/remove-bodies.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** What is left after this is the oldest in the next run. */
const SWEEP_MS = 45 * SECOND_MS;
const AT_ONCE_IN_A_SHARD = 5;
const LONGEST_PAUSE_MS = 60 * MINUTE_MS;
const STOPPED_PAUSE_MS = 5 * MINUTE_MS;

/** Nudges what has waited too long, and removes the bodies of records that are past. */
export async function sweep(stores: Stores, groups: { group: GroupTopology; state: GroupState }[]): Promise<void> {
  const { table, clock, log } = stores;
  const startedAt = clock.now();

  async function doTask(entry: DueEntry): Promise<void> {
    const { task } = entry;
    const now = clock.now();
    if ('remove' in task) return removeBodies(table, stores.bodies, entry, task.remove);
    const { group, state } = groups.find(({ group }) => group.group === task.group) ?? {};
    const status = state && statusOf(state);
    // A breaker with nothing else to probe with needs what is held. In a long stop, markers must not expire.
    const needed =
      (status === 'breaker-open' && state?.probes?.starved) || (task.unchecked && state && isLongStop(state, now));
    if (group && (status === 'running' || needed)) await stores.queues(group).nudge(task.nudge);
    const backoff = Math.min(Math.max((now - task.since) / 2, MINUTE_MS), LONGEST_PAUSE_MS);
    const deadline = task.deadline !== undefined && task.deadline > now ? task.deadline : Number.POSITIVE_INFINITY;
    await postpone(table, entry, Math.min(now + (status === 'running' ? backoff : STOPPED_PAUSE_MS), deadline));
  }

  async function workOff(entries: AsyncGenerator<DueEntry>): Promise<void> {
    for await (const entry of entries) {
      await doTask(entry).catch((error) =>
        log.error('The sweep left an item for its next run', { item: entry.pk, error }),
      );
      if (clock.now() - startedAt >= SWEEP_MS) return;
    }
  }

  const shards = Array.from({ length: SHARDS }, (_, shard) => dueEntries(table, shard, startedAt));
  await Promise.all(shards.flatMap((entries) => Array.from({ length: AT_ONCE_IN_A_SHARD }, () => workOff(entries))));
}
