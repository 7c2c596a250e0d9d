import { DependencyError, PermanentError } from '../core/errors.ts';
import type { Driver, GuardRow, Session } from './driver.ts';
import { createLease, type Lease } from './lease.ts';
import { addNote, isPartial, partialWork, recordPartial } from './partial-work.ts';

/** A pool that was frozen with its function can be full of connections that the server has closed. */
const STALE_CONNECTIONS = 20;

type Within = <T>(step: Promise<T>) => Promise<T>;

/** The row and the work, or neither. `onLost` hears of a statement that came too late to stop the commit. */
export async function guardedTransaction<Connection>(
  driver: Driver<Connection>,
  row: GuardRow,
  signal: AbortSignal,
  work: (connection: Connection) => unknown,
  onLost: (error: Error) => void,
): Promise<'committed' | 'duplicate'> {
  const within: Within = (step) => untilAborted(step, signal);
  const session = await begin(driver, signal, within);
  let phase: 'checking' | 'working' | 'committing' = 'checking';
  let noted = false;
  const lease = createLease({
    isDeadlock: (error) => driver.diagnose(error) === 'deadlock',
    beforeUnknown() {
      noted = true;
      return addNote(session, '#begun', row);
    },
    onLost,
  });
  try {
    const first = await within(insertRow(driver, session, row));
    if (first) {
      await within(session.run('SAVEPOINT splashdown'));
      phase = 'working';
      await within(lease.run(() => work(session.lend(lease.admit))));
      // Fails if the transaction has ended or is doomed. MySQL's COMMIT would report success all the same.
      await within(session.run('RELEASE SAVEPOINT splashdown').catch(swallowedError));
      phase = 'checking';
      if (noted) await within(addNote(session, '#ended', row));
      lease.seal();
      phase = 'committing';
      await within(session.commit());
    } else {
      if (await within(isPartial(session, row))) throw partialWork(row, 'an earlier attempt was cut short');
      await within(session.rollBack());
    }
    await within(session.release()).catch(session.destroy);
    return first ? 'committed' : 'duplicate';
  } catch (error) {
    // A COMMIT that got no answer may have held, and then a late statement is lost as after any other.
    if (phase !== 'committing') lease.end();
    const diagnosis = driver.diagnose(error);
    const usable = diagnosis !== 'read-only' && !signal.aborted && (await succeeds(within(session.ping())));
    if (usable) lease.end();
    // If this fails, the next attempt finds the notes.
    const partial = usable && phase === 'working' && (await within(undo(session, row, lease)).catch(() => undefined));
    session.destroy();

    if (partial) throw partialWork(row, partial, error);
    if (usable || error instanceof PermanentError || diagnosis === 'too-large') throw error;
    // It spends no attempt, so the message cannot be given up and compensated before the row has been looked at.
    if (phase === 'committing')
      throw outage(`${driver.name} did not answer a COMMIT. The next attempt finds out whether it held`, error);
    throw signal.aborted ? error : outage(`The connection to ${driver.name} was lost, or takes no writes`, error);
  }
}

function insertRow(driver: Driver<unknown>, session: Session<unknown>, row: GuardRow): Promise<boolean> {
  return session.insert(row).catch((cause) => {
    if (driver.diagnose(cause) !== 'no-table') throw cause;
    throw new DependencyError(`${driver.name} has no table splashdown_handled. Create it with ${driver.ddl}.`, {
      cause,
    });
  });
}

function swallowedError(cause: unknown): never {
  throw new Error('The transaction failed inside once(), and nothing was written. Let SQL errors leave the work.', {
    cause,
  });
}

/** Rolls the work back. If a part of it may stay, it records that and says why. */
async function undo(session: Session<unknown>, row: GuardRow, lease: Lease): Promise<string | undefined> {
  const intact = await succeeds(session.run('ROLLBACK TO SAVEPOINT splashdown'));
  // A lost connection fails that too, and then this throws.
  const undone = await session.rollBack();
  const endedByWork = !intact && (!lease.explainsEnd() || (await isPartial(session, row)));
  if (undone && !endedByWork) return undefined;
  await recordPartial(session, row).catch(() => undefined);
  return endedByWork
    ? 'it ended the transaction by itself, as a procedure with COMMIT, ROLLBACK or DDL does'
    : 'it failed after writing to a table that has no transactions';
}

async function begin<Connection>(
  driver: Driver<Connection>,
  signal: AbortSignal,
  within: Within,
): Promise<Session<Connection>> {
  for (let stale = 0; ; stale++) {
    signal.throwIfAborted();
    const connecting = driver.connect();
    const session = await within(connecting).catch((error) => {
      connecting.then((late) => late.release()).catch(() => undefined);
      throw signal.aborted ? error : outage(`${driver.name} gave no connection`, error);
    });
    try {
      await within(session.begin());
      return session;
    } catch (error) {
      session.destroy();
      if (stale === STALE_CONNECTIONS) throw outage(`${driver.name} began no transaction`, error);
    }
  }
}

function outage(what: string, cause: unknown): DependencyError {
  const { message, code } = cause as Error & { code?: string };
  return new DependencyError(`${what} (${message || code}).`, { cause });
}

const succeeds = (step: Promise<unknown>): Promise<boolean> =>
  step.then(
    () => true,
    () => false,
  );

/** Neither driver takes a signal. */
function untilAborted<T>(step: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    step.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
