import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Clock, within } from '../../core/clock.ts';
import { isBusy, isRejection, isThrottle, type UnmetConditions, type Write, type Writer } from '../../store/writer.ts';
import type { Deadline } from './deadline.ts';
import { type Collected, sizeOf, TRANSACTION_LIMITS } from './tx.ts';

/** A commit with writes rejects with the signal's reason if that aborts while the commit waits to be sent. */
export type Commit = (marker: Write, collected: Collected[], signal?: AbortSignal) => Promise<UnmetConditions>;

interface Waiting {
  writes: Write[];
  items: string[];
  bytes: number;
  signal?: AbortSignal;
  resolve(unmet: UnmetConditions): void;
  reject(error: unknown): void;
}

/** A batch's claims return within about a call's time of each other. A slower one must not hold up the others' commits. */
const CLAIMS_WAIT_MS = 10;

/**
 * Commits a batch's messages in as few transactions as it can, one transaction at a time. Messages that touch the
 * same item go in different ones, so they never conflict. No message fails for what another one wrote.
 */
export function createCommitter(writer: Writer, clock: Clock, deadline: Deadline): Commit {
  let waiting: Waiting[] = [];
  let running = false;
  const loneWrites = new Set<Promise<UnmetConditions>>();

  function writeAlone(marker: Write): Promise<UnmetConditions> {
    const write = writer.write([marker]).finally(() => loneWrites.delete(write));
    loneWrites.add(write);
    return write;
  }

  async function run(): Promise<void> {
    running = true;
    // Lets the handlers that are about to start or return join the first transaction.
    if (loneWrites.size > 0) await within(clock, CLAIMS_WAIT_MS, Promise.allSettled(loneWrites));
    // A run takes one turn to end after its handler has returned.
    await nextTurn();
    await nextTurn();
    while (waiting.length > 0) {
      for (const { signal, reject } of waiting) if (signal?.aborted) reject(signal.reason);
      const wanted = waiting.filter(({ signal }) => !signal?.aborted);
      const together = pack(wanted);
      waiting = wanted.filter((commit) => !together.includes(commit));
      await send(together);
      // A long queue for one item would otherwise run into the timeout, and look like a crash.
      if (deadline.isOver())
        for (const { reject } of waiting.splice(0))
          reject(new Error("The batch's time ran out before this one's turn."));
    }
    running = false;
  }

  const sendAlone = ({ writes, resolve, reject }: Waiting): Promise<void> => writer.write(writes).then(resolve, reject);

  async function send(together: Waiting[]): Promise<unknown> {
    if (together.length <= 1) return Promise.all(together.map(sendAlone));
    try {
      const unmet = await writer.writeOnce(together.flatMap(({ writes }) => writes));
      for (const commit of together) {
        const own = new Map([...unmet].filter(([write]) => commit.writes.includes(write)));
        if (unmet.size === 0 || own.size > 0) commit.resolve(own);
        else waiting.push(commit);
      }
    } catch (error) {
      if (isBusy(error) || isThrottle(error) || isRejection(error)) return Promise.all(together.map(sendAlone));
      for (const { reject } of together) reject(error);
    }
    return undefined;
  }

  return (marker, collected, signal) => {
    // Alone, a marker needs no transaction, and costs half as much.
    if (collected.length === 0) return writeAlone(marker);
    return new Promise((resolve, reject) => {
      const writes = [marker, ...collected.map(({ write }) => write)];
      const bytes = collected.reduce((sum, entry) => sum + entry.bytes, sizeOf(marker));
      waiting.push({ writes, items: collected.map(({ item }) => item), bytes, signal, resolve, reject });
      if (!running) void run();
    });
  };
}

function pack(waiting: Waiting[]): Waiting[] {
  const touched = new Set<string>();
  const room = { ...TRANSACTION_LIMITS };
  return waiting.filter(({ writes, items, bytes }, at) => {
    const fits = writes.length <= room.writes && bytes <= room.bytes && !items.some((item) => touched.has(item));
    if (at > 0 && !fits) return false;
    for (const item of items) touched.add(item);
    room.writes -= writes.length;
    room.bytes -= bytes;
    return true;
  });
}
