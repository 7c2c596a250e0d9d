import type { Driver, GuardRow } from './driver.ts';

/**
 * A key's row may be pruned only once its marker says that it is done. Until then a retry or a replay can come, after
 * any length of time. `prune` cannot read markers, so two notes tell it:
 *
 *   no note ── once() commits ──▶ #open ── the marker is stored ──▶ #open and #done ── prune ──▶ no note
 *
 * `#open` goes in with the row itself, so no crash can come between them. `#done` goes in with the row of a later key,
 * which spares a round trip. If it is lost, a row is kept that was not needed, and no work is repeated.
 */
export const openNote = ([, key]: GuardRow): GuardRow => ['#open', key, ''];
export const doneNote = (key: string): GuardRow => ['#done', key, ''];

/** Enough to catch up with the keys that finish, and no more: RDS Proxy pins a connection over a statement of 16 KB. */
export const doneNotesWith = (rows: number): number => Math.max(50, 2 * rows);

const BATCH = 1_000;

const DONE = `SELECT idempotency_key FROM splashdown_handled WHERE group_name = '#done' LIMIT ${BATCH}`;

/** Deletes the old rows of the keys that are not open, and says how many keys those were. */
export async function prune({ pruning }: Driver<unknown>, seconds: number): Promise<number> {
  for (let more = true; more; ) {
    const keys = (await pruning.select(DONE)).map(([key]) => String(key));
    if (keys.length > 0) await pruning.remove(['#open', '#done'], keys);
    more = keys.length === BATCH;
  }
  let total = 0;
  // Each page starts at the last one's time, so that the rows that stay are passed only once.
  for (let from = '1000-01-01'; ; ) {
    const rows = await pruning.oldRows(seconds, from, BATCH);
    for (const group of new Set(rows.map(([name]) => String(name)))) {
      const keys = rows.filter(([name]) => String(name) === group).map(([, key]) => String(key));
      const removed = await pruning.remove([group], keys, seconds);
      if (!group.startsWith('#')) total += removed;
    }
    if (rows.length < BATCH) return total;
    from = String(rows.at(-1)?.[2]);
  }
}
