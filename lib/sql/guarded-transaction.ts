import { DependencyError, PermanentError } from '../core/errors.ts';
import { begin, connect, outage, promptly, untilAborted } from './begin.ts';
import type { Driver, GuardRow, Session } from './driver.ts';
import { createLease, type Lease } from './lease.ts';
import { addNotes, findPartial, partialWork, recordPartial } from './partial-work.ts';

/** Copies of one key that wait for each other can deadlock. One of them wins each time. */
const RACES = 5;
/** Less than the second that a handler has to end in, once its signal has fired. */
const LAST_CALL_MS = 750;

export interface Guarded<Connection> {
  /** The guard's method, as errors name it. */
  method: string;
  /** In the order of their keys, so that transactions with keys in common wait for each other and do not deadlock. */
  rows: GuardRow[];
  notes: GuardRow[];
  signal: AbortSignal;
  /** Gets the rows that were not there, if there are any. */
  work(connection: Connection, fresh: GuardRow[]): unknown;
  /** Hears of a statement that came too late to stop the commit. */
  onLost(error: Error, fresh: GuardRow[]): void;
}

/** The rows, the notes and the work, or none. It gives the rows that were not there. */
export async function guardedTransaction<Connection>(
  driver: Driver<Connection>,
  guarded: Guarded<Connection>,
): Promise<GuardRow[]> {
  const { method, rows, signal, work, onLost } = guarded;
  const within = <T>(step: Promise<T>): Promise<T> => untilAborted(step, signal);
  const own = <T>(step: Promise<T>): Promise<T> =>
    within(step).catch((error) => Promise.reject(ownFailure(driver, error)));
  signal.throwIfAborted();
  const { session, fresh } = await beginWithRows(driver, guarded);
  let phase: 'checking' | 'working' | 'committing' = 'checking';
  let noted = false;
  const lease = createLease({
    method,
    isDeadlock: (error) => driver.diagnose(error) === 'deadlock',
    beforeUnknown() {
      noted = true;
      return own(addNotes(session, '#begun', fresh));
    },
    onLost: (error) => onLost(error, fresh),
  });
  try {
    if (fresh.length < rows.length) {
      const inserted = new Set(fresh);
      const recorded = rows.filter((row) => !inserted.has(row));
      const partial = await own(findPartial(session, recorded));
      if (partial) throw partialWork(method, [partial], 'an earlier attempt was cut short');
    }
    if (fresh.length > 0) {
      await own(session.beginWork());
      phase = 'working';
      await within(lease.run(() => work(session.lend(lease.admit), fresh)));
      // Fails if the transaction has ended or is doomed. MySQL's COMMIT would report success all the same.
      await within(session.run('RELEASE SAVEPOINT splashdown').catch((error) => swallowedError(method, error)));
      phase = 'checking';
      if (noted) await own(addNotes(session, '#ended', fresh));
      lease.seal();
      phase = 'committing';
      await within(session.commit());
    } else {
      await own(session.commit());
    }
    await within(promptly(session.release())).catch(session.destroy);
    return fresh;
  } catch (error) {
    // A COMMIT that got no answer may have held, and then a late statement is lost as after any other.
    if (phase !== 'committing') lease.end();
    const diagnosis = driver.diagnose(error);
    const refusesWrites = diagnosis === 'read-only' || (diagnosis === 'storage' && phase === 'committing');
    const usable = !refusesWrites && !signal.aborted && (await succeeds(within(session.ping())));
    if (usable) lease.end();
    // If this fails, the next attempt finds the notes.
    const partial = usable && phase === 'working' && (await within(undo(session, fresh, lease)).catch(() => undefined));
    const waiting = lease.isWaiting();
    session.destroy();
    // A COMMIT is left to finish: cut short while it waits for a standby, it would hold on the primary alone.
    const answers = usable || phase === 'committing' || (await endOnServer(driver, session));

    if (partial) throw partialWork(method, fresh, partial, error);
    if (usable || error instanceof PermanentError || error instanceof DependencyError || diagnosis === 'too-large')
      throw error;
    // It spends no attempt, so the message cannot be given up and compensated before the row has been looked at.
    if (phase === 'committing')
      throw outage(`${driver.name} did not answer a COMMIT. The next attempt finds out whether it held`, error);
    if (!signal.aborted) throw outage(`The connection to ${driver.name} was lost, or takes no writes`, error);
    throw waiting && !answers ? outage(`${driver.name} stopped answering`, error) : error;
  }
}

async function beginWithRows<Connection>(
  driver: Driver<Connection>,
  { rows, notes, signal }: Guarded<Connection>,
): Promise<{ session: Session<Connection>; fresh: GuardRow[] }> {
  for (let race = 0; ; race++) {
    const session = await begin(driver, signal);
    try {
      return { session, fresh: await untilAborted(session.record(rows, notes), signal) };
    } catch (error) {
      session.destroy();
      if (signal.aborted) await endOnServer(driver, session);
      if (driver.diagnose(error) !== 'deadlock' || race === RACES) throw ownFailure(driver, error);
    }
  }
}

/** The guard's own statements are alike for all messages, so no message is at fault when one fails or hangs. */
function ownFailure(driver: Driver<unknown>, cause: unknown): DependencyError {
  return driver.diagnose(cause) === 'no-table'
    ? new DependencyError(`${driver.name} has no table splashdown_handled. Create it with ${driver.ddl}.`, { cause })
    : outage(`${driver.name} did not run the guard's own statement on splashdown_handled`, cause);
}

/** A server may not notice that a connection was closed, and keep its locks. False if the server does not answer. */
async function endOnServer(driver: Driver<unknown>, closed: Session<unknown>): Promise<boolean> {
  const signal = AbortSignal.timeout(LAST_CALL_MS);
  const other = await connect(driver, signal).catch(() => undefined);
  if (!other) return false;
  // A refusal is an answer too.
  const ending = other.end(closed.transaction()).catch(other.ping);
  const answered = await succeeds(untilAborted(ending, signal));
  if (answered) await other.release();
  else other.destroy();
  return answered;
}

function swallowedError(method: string, cause: unknown): never {
  throw new Error(`The transaction failed inside ${method}, and nothing was written. Let SQL errors leave the work.`, {
    cause,
  });
}

/** Rolls the work back. If a part of it may stay, it records that and says why. */
async function undo(session: Session<unknown>, rows: GuardRow[], lease: Lease): Promise<string | undefined> {
  const intact = await succeeds(session.run('ROLLBACK TO SAVEPOINT splashdown'));
  // A lost connection fails that too, and then this throws.
  const undone = await session.rollBack();
  const endedByWork = !intact && (!lease.explainsEnd() || (await findPartial(session, rows)) !== undefined);
  if (undone && !endedByWork) return undefined;
  await recordPartial(session, rows).catch(() => undefined);
  return endedByWork
    ? 'it ended the transaction by itself, as a procedure with COMMIT, ROLLBACK or DDL does'
    : 'it failed after writing to a table that has no transactions';
}

const succeeds = (step: Promise<unknown>): Promise<boolean> =>
  step.then(
    () => true,
    () => false,
  );
