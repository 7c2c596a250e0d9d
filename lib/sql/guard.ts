import { type Duration, toSeconds } from '../core/duration.ts';
import { clip } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import { RUN_LINK, type RunLink } from '../core/run-link.ts';
import type { Context } from '../lambda/consumer/context.ts';
import type { Driver, GuardRow } from './driver.ts';
import { guardedTransaction } from './guarded-transaction.ts';
import { noteLostStatement } from './partial-work.ts';
import { DONE_NOTES_AT_ONCE, doneNote, openNote, prune } from './pruning.ts';

/** Makes SQL statements happen once per key, as `tx` does for DynamoDB. */
export interface Guard<Connection> {
  /**
   * Runs `work` in a transaction that also records the key, unless the key is recorded already. Use `tx` after it and
   * not inside `work`, which is skipped when an attempt died after its SQL commit.
   */
  once(
    context: Pick<Context, 'group' | 'key' | 'idempotencyKey' | 'signal'>,
    work: (connection: Connection) => unknown,
  ): Promise<'committed' | 'duplicate'>;
  /** Forgets the finished keys that are older than this, in short transactions, and says how many. */
  prune(olderThan: Duration): Promise<number>;
}

const LEAST_RETENTION: Duration = '15d';

/** For each pool, the keys that are done and have no note to say so yet. */
const doneByPool = new WeakMap<object, string[]>();

/** A context that a test made by hand has none. */
const linkOf = (context: object): RunLink | undefined => (context as { [RUN_LINK]?: RunLink })[RUN_LINK];

export function createGuard<Connection>(driver: Driver<Connection>): Guard<Connection> {
  const used = new WeakSet<object>();
  /** The notes on lost statements that are on their way, by key. A retry must find them. */
  const noting = new Map<string, Promise<unknown>>();
  const done = doneByPool.get(driver.pool) ?? [];
  doneByPool.set(driver.pool, done);

  const once: Guard<Connection>['once'] = async (context, work) => {
    if (used.has(context)) {
      throw new Error('once() was called twice for one message, and would skip the second work. Merge the two.');
    }
    used.add(context);
    const { group, idempotencyKey, key, signal } = context;
    const row: GuardRow = [group, idempotencyKey, encodeURIComponent(clip(key, 100))];
    let lost: Error | undefined;
    function onLost(error: Error): void {
      if (lost) return;
      lost = error;
      noting.set(
        idempotencyKey,
        noteLostStatement(driver, row).finally(() => noting.delete(idempotencyKey)),
      );
      link?.onLateWrite(error);
    }
    const link = linkOf(context);
    link?.afterRun((committed) => committed && done.push(idempotencyKey));
    const carried = done.splice(0, DONE_NOTES_AT_ONCE);
    // Without a link, nothing would ever say that the key is done.
    const notes = [...(link ? [openNote(row)] : []), ...carried.map(doneNote)];
    try {
      await noting.get(idempotencyKey);
      const result = await guardedTransaction(driver, row, notes, signal, work, onLost);
      if (!lost) return result;
      await noting.get(idempotencyKey);
      throw lost;
    } catch (error) {
      used.delete(context);
      done.push(...carried);
      throw error;
    }
  };

  return {
    once: (context, work) => linkOf(context)?.join(once(context, work)) ?? once(context, work),

    async prune(olderThan) {
      const seconds = toSeconds(olderThan);
      if (seconds < toSeconds(LEAST_RETENTION)) {
        throw new InputError(
          `prune("${olderThan}") would forget keys whose messages SQS may hold for 14 days. Use "${LEAST_RETENTION}" or more.`,
        );
      }
      return prune(driver, seconds);
    },
  };
}
