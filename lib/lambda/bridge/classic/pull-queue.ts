import { positionIn } from '../../../rocketmq/positions.ts';
import type { MasterReader, Pulled } from '../../../rocketmq/queue-reader.ts';
import { backoffMs } from '../backoff.ts';
import type { Reservation } from '../byte-budget.ts';
import { toEntry } from '../entry.ts';
import { BATCH_BYTES, BATCH_COUNT, type PumpRun, WAIT_MS } from '../pump-run.ts';
import { startTask, unlessStopped } from './task.ts';

/** A crash repeats what was sent since. */
const COMMIT_EVERY_MS = 1_000;
/** How often a queue at rest looks whether someone has moved its offset. */
const LOOK_EVERY_MS = 5_000;

export interface PullRun extends PumpRun {
  /** The master's name. */
  broker: string;
  /** Where a queue without an offset starts, in epoch milliseconds. */
  startTime(): Promise<number>;
  /** For the broker's failures. */
  failed(what: string, error: unknown): void;
}

/** SQS holds every message before `offset`. */
interface Progress {
  offset: number;
  onSuccess(): void;
}

/**
 * Moves one broker queue into SQS until it is stopped, and never rejects.
 *
 * It works in stretches. A stretch starts at the committed offset, sends in order, and commits only what SQS holds
 * with no gap before it. Whatever goes wrong ends the stretch. So two runs that pull the same queue, as one does that
 * has lost its lock, repeat messages, but the first copy of each is never early and none is skipped.
 */
export async function keepPulling(master: MasterReader, queue: number, run: PullRun): Promise<void> {
  const { report, clock, stop } = run;
  let failures = 0;
  const onSuccess = (): void => {
    failures = 0;
  };
  while (!stop.aborted) {
    try {
      const { offset, expired, uncommitted } = await positionIn(master, queue, run.startTime, clock.now());
      if (expired > 0) report.expired(run.broker, queue, { from: offset - expired, to: offset });
      if (uncommitted) await master.commit(queue, offset);
      const progress = { offset, onSuccess };
      await startTask(stop, async (signal, end) => {
        const stretch = { ...run, stop: signal };
        const sending = sendOn(master, queue, progress, stretch).finally(end);
        const results = await Promise.allSettled([
          sending,
          commitOn(master, queue, progress, sending, stretch).finally(end),
        ]);
        for (const result of results) if (result.status === 'rejected') throw result.reason;
      }).done;
    } catch (error) {
      run.failed('The bridge cannot pull', error);
    }
    await clock.sleep(backoffMs(++failures), stop);
  }
}

/** Ends when it is stopped, SQS fails, or the broker refuses the offset. The next batch is pulled while SQS answers. */
async function sendOn(master: MasterReader, queue: number, progress: Progress, run: PullRun): Promise<void> {
  const { pump, destination, report, clock, stop } = run;
  let coming = fetchBatch(master, queue, progress.offset, run);
  try {
    for (let batch = await coming; batch && !batch.moved && !stop.aborted; batch = await coming) {
      coming = fetchBatch(master, queue, batch.next, run);
      // It is awaited only after the send.
      coming.catch(() => {});
      report.received(batch.messages.length);
      const now = clock.now();
      const entries = batch.messages.map((message) => toEntry(message, pump, now));
      const error = await destination.forward(entries).finally(batch.reservation.release);
      const gap = entries.findIndex(({ accepted }) => !accepted);
      report.bridged(gap < 0 ? entries.length : gap);
      progress.offset = batch.messages[gap]?.place.offset ?? batch.next;
      if (error) report.failed('The bridge cannot send to SQS', error);
      if (gap >= 0) return;
      progress.onSuccess();
    }
  } finally {
    coming.then(
      (unsent) => unsent?.reservation.release(),
      () => {},
    );
  }
}

/** A batch that does not fit the budget is dropped, and pulled again once it does. Undefined when stopped. */
async function fetchBatch(
  master: MasterReader,
  queue: number,
  offset: number,
  { budget, stop }: PullRun,
): Promise<(Pulled & { reservation: Reservation }) | undefined> {
  const pull = (waitMs: number): Promise<Pulled | undefined> =>
    unlessStopped(stop, master.pull(queue, offset, { count: BATCH_COUNT, bytes: BATCH_BYTES, waitMs }));
  let pulled = await pull(WAIT_MS);
  if (!pulled) return undefined;
  const bytes = pulled.messages.reduce((sum, { body }) => sum + body.length, 0);
  const atOnce = budget.tryReserve(bytes);
  if (atOnce) return { ...pulled, reservation: atOnce };

  pulled = undefined;
  const reservation = await budget.reserve(bytes);
  try {
    pulled = stop.aborted ? undefined : await pull(0);
    return pulled && { ...pulled, reservation };
  } finally {
    if (!pulled) reservation.release();
  }
}

/**
 * Commits the progress until the sending is over, and once more then. It ends early if the broker's offset is not the
 * one that it left there: an operator has reset it, or another run has the queue, and either must not be overwritten.
 */
async function commitOn(
  master: MasterReader,
  queue: number,
  progress: Progress,
  sending: Promise<void>,
  { clock, stop }: PullRun,
): Promise<void> {
  let committed = progress.offset;
  let lookedAt = clock.now();
  for (let last = false; !last; ) {
    await clock.sleep(COMMIT_EVERY_MS, stop);
    last = stop.aborted;
    if (last) await Promise.allSettled([sending]);
    const { offset } = progress;
    if (offset === committed && (last || clock.now() - lookedAt < LOOK_EVERY_MS)) continue;
    if ((await master.committed(queue)) !== committed) return;
    lookedAt = clock.now();
    if (offset !== committed) await master.commit(queue, offset);
    committed = offset;
  }
}
