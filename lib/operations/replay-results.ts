import { SECOND_MS } from '../core/duration.ts';
import type { ReplayRun } from '../core/replay-run.ts';
import { replayResult } from '../core/replay-run.ts';
import type { TicketRef } from '../core/ticket-selection.ts';
import { inBatches } from './selection.ts';
import type { Stage } from './stage.ts';

export interface RunOptions {
  /** Stops after the tickets in hand. The run can be resumed. */
  signal?: AbortSignal;
  /** How long to wait for the next result before leaving it to the tickets. The default is 60; 0 only sends. */
  waitSeconds?: number;
  onProgress?(run: ReplayRun): void;
}

/** Counts into the run how its replays end. */
export interface ResultWatch {
  /** Waits while too many have no result, so that memory stays constant and a run cannot outpace its consumers. */
  add(ticket: TicketRef): Promise<void>;
  /** Counts what was sent before an interruption, and adds those that still have no result. */
  recall(tickets: AsyncIterable<TicketRef>): Promise<void>;
  /** Reads the tickets, unless it has just done so. */
  glance(): Promise<void>;
  /** Waits for the rest. */
  finish(): Promise<void>;
}

const WINDOW = 500;
const POLL_MS = 500;

export function watchResults(
  { stores: { held: store, clock } }: Stage,
  run: ReplayRun,
  { signal, waitSeconds = 60 }: RunOptions,
  report: () => Promise<void>,
): ResultWatch {
  const pending = new Set<TicketRef>();
  let patient = waitSeconds > 0;
  let polledAt = clock.now();

  /** False while a result may still come. */
  async function check(ticket: TicketRef): Promise<boolean> {
    const held = await store.get(ticket.group, ticket.id);
    const result = held && replayResult(held, run.id);
    if (result) run[result]++;
    const ended = result !== undefined || !held;
    if (ended) pending.delete(ticket);
    return ended;
  }

  async function poll(): Promise<void> {
    for await (const batch of inBatches([...pending])) await Promise.all(batch.map(check));
    polledAt = clock.now();
  }

  async function waitUntilAtMost(size: number): Promise<void> {
    let resultAt = clock.now();
    while (patient && pending.size > size && !signal?.aborted) {
      const before = pending.size;
      await poll();
      await report();
      if (pending.size < before) resultAt = clock.now();
      patient = clock.now() - resultAt < waitSeconds * SECOND_MS;
      if (patient && pending.size > size) await clock.sleep(POLL_MS, signal);
    }
  }

  async function add(ticket: TicketRef): Promise<void> {
    await waitUntilAtMost(WINDOW - 1);
    if (patient && !signal?.aborted) pending.add(ticket);
  }

  return {
    add,
    async recall(tickets) {
      for await (const batch of inBatches(tickets)) {
        if (signal?.aborted) return;
        const ended = await Promise.all(batch.map(check));
        for (const ticket of batch.filter((_, at) => !ended[at])) await add(ticket);
        await report();
      }
    },
    async glance() {
      if (patient && clock.now() - polledAt >= 2 * POLL_MS) await poll();
    },
    finish: () => waitUntilAtMost(0),
  };
}
