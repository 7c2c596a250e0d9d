// A scheduled run can start two minutes after the last, and a stream's batch must not wait. So whichever of them finds
// a timed row that is nearly due sends a delayed message to the timer queue, which starts the relay on time.
import type { SQSRecord } from 'aws-lambda';
import pLimit from 'p-limit';
import QuickLRU from 'quick-lru';
import type { Platform } from '../../aws/platform.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import { SHARDS } from '../../store/due.ts';
import { isTimed } from '../../store/outbox/outbox-row.ts';
import type { RowStore } from '../../store/outbox/row-store.ts';
import type { Queues } from '../../store/queues.ts';

export interface Timer {
  /** Has the relay look at the row at that time. If that is far off, it is left to a later `lookAhead`. */
  set(id: string, at: number): Promise<void>;
  /** Sets the timer for every row that is nearly due. It reads no other. */
  lookAhead(): Promise<void>;
}

/** Two scheduled runs start within it, so one may fail. */
export const LOOK_AHEAD_MS = 3 * MINUTE_MS;
const ROWS_PER_WAKE_UP = 50;
const SENDS_AT_ONCE = 16;

export function createTimer(platform: Platform, queue: string, rows: RowStore): Timer {
  const { clock } = platform;
  const fewAtOnce = pLimit(SENDS_AT_ONCE);
  /** It only saves work: of several relays that wake for a row, one sends it. */
  const alreadySet = new QuickLRU<string, true>({ maxSize: 50_000 });
  let queues: Promise<Queues> | undefined;

  async function wake(ids: string[], at: number): Promise<void> {
    // Loaded on first use: a stage without timed messages never calls SQS.
    queues ??= import('../../store/queues.ts').then(({ openQueues }) => openQueues(platform));
    const { send } = await queues;
    await send(queue, JSON.stringify(ids), { DelaySeconds: Math.max(0, Math.ceil((at - clock.now()) / SECOND_MS)) });
    for (const id of ids) alreadySet.set(id, true);
  }

  return {
    async set(id, at) {
      if (at - clock.now() <= LOOK_AHEAD_MS) await wake([id], at);
    },

    async lookAhead() {
      const now = clock.now();
      const shards = Array.from({ length: SHARDS }, (_, shard) => rows.upcoming(shard, now, now + LOOK_AHEAD_MS));
      const unset = (await Promise.all(shards))
        .flat()
        .filter(({ summary: { id } }) => isTimed(id) && !alreadySet.has(id))
        .sort((a, b) => a.dueAt - b.dueAt);
      const wakeUps: { ids: string[]; second: number; at: number }[] = [];
      for (const { dueAt: at, summary } of unset) {
        const [last, second] = [wakeUps.at(-1), Math.ceil(at / SECOND_MS)];
        if (last?.second === second && last.ids.length < ROWS_PER_WAKE_UP) {
          last.ids.push(summary.id);
          last.at = at;
        } else wakeUps.push({ ids: [summary.id], second, at });
      }
      const sends = await Promise.allSettled(wakeUps.map(({ ids, at }) => fewAtOnce(wake, ids, at)));
      for (const send of sends) if (send.status === 'rejected') throw send.reason;
    },
  };
}

/** The rows that a message of the timer queue is about. */
export const wokenRows = ({ body }: SQSRecord): string[] => JSON.parse(body);
