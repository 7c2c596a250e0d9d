import QuickLRU from 'quick-lru';
import { SHARDS } from '../../store/due.ts';
import type { Shelf } from '../../store/outbox/outbox-row.ts';
import type { RelayRun } from './relay-row.ts';

const PAGE = 250;

const shards = Array.from({ length: SHARDS }, (_, shard) => shard);

/** In seconds, and 0 if nothing is unsent. */
export async function oldestAge({ rows, clock }: Pick<RelayRun, 'rows' | 'clock'>): Promise<number> {
  const now = clock.now();
  const pages = await Promise.all(shards.map((shard) => rows.due('unsent', shard, now, 1)));
  return (now - Math.min(...pages.map(({ items }) => items[0]?.dueAt ?? now))) / 1_000;
}

/** The IDs of the rows that are due, about oldest first, and then of those that wait for a ticket. */
export async function* dueRows(run: RelayRun): AsyncGenerator<string> {
  yield* onShelf(run, 'unsent');
  yield* onShelf(run, 'aside');
}

/** It reads a page of each shard in turn, from an index that holds no row that was sent. */
async function* onShelf({ rows, senders, clock, hasTime }: RelayRun, shelf: Shelf): AsyncGenerator<string> {
  const now = clock.now();
  // One row of a lane is enough: the relay finds the lane's head from it, and works through the rest.
  const visited = new QuickLRU<string, true>({ maxSize: 10_000 });
  let cursors: { shard: number; after?: object }[] = shards.map((shard) => ({ shard }));
  while (cursors.length > 0 && hasTime()) {
    const pages = await Promise.all(
      cursors.map(async ({ shard, after }) => ({ shard, ...(await rows.due(shelf, shard, now, PAGE, after)) })),
    );
    for (const { summary } of pages.flatMap(({ items }) => items).sort((a, b) => a.dueAt - b.dueAt)) {
      if (senders.isDown(summary) || summary.lanes.some((lane) => visited.has(lane))) continue;
      for (const lane of summary.lanes) visited.set(lane, true);
      yield summary.id;
    }
    cursors = pages.filter(({ after }) => after).map(({ shard, after }) => ({ shard, after }));
  }
}
