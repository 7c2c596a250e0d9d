import type { Pool, PoolConnection, ResultSetHeader, RowDataPacket } from 'mysql2/promise';
import { type GuardRow, rowId, type Session } from './driver.ts';

const SELECT = `SELECT group_name, idempotency_key FROM splashdown_handled
  WHERE group_name IN (?) AND idempotency_key IN (?)`;

/** With the longest names and keys, a statement stays under 4 MB, which is MySQL 5.7's `max_allowed_packet`. */
const ROWS_AT_ONCE = 3_000;
/** A guess is wrong when another transaction commits one of the keys meanwhile, and then the next one has more keys. */
const FRUITLESS_GUESSES = 5;
const DUPLICATE_ENTRY = 1062;

export const errnoOf = (error: unknown): number => (error as { errno?: number } | undefined)?.errno ?? 0;

/** The pool's options may give rows another shape. */
export function rowsFrom(source: Pool | PoolConnection): (sql: string, values?: unknown[]) => Promise<unknown[][]> {
  return async (sql, values) =>
    (await source.query<RowDataPacket[][]>({ sql, values, rowsAsArray: true, nestTables: false }))[0];
}

/** Reads and writes the guard's table. `query` fills in the values itself, so the limit on parameters does not apply. */
export function guardRowsOn(connection: PoolConnection): Pick<Session<unknown>, 'record' | 'insert' | 'find'> {
  /** Queues all its statements at once, so that none of the work's comes between them. */
  async function send(verb: 'INSERT' | 'INSERT IGNORE', rows: GuardRow[]): Promise<number> {
    const statements: Promise<[ResultSetHeader, unknown]>[] = [];
    for (let at = 0; at < rows.length; at += ROWS_AT_ONCE) {
      const some = rows.slice(at, at + ROWS_AT_ONCE);
      const sql = `${verb} INTO splashdown_handled (group_name, idempotency_key, readable_key, handled_at)
        VALUES ${some.map(() => '(?, ?, ?, UTC_TIMESTAMP())').join()}`;
      statements.push(connection.query<ResultSetHeader>(sql, some.flat()));
    }
    return (await Promise.all(statements)).reduce((inserted, [{ affectedRows }]) => inserted + affectedRows, 0);
  }
  const insert = (rows: GuardRow[]): Promise<number> => send('INSERT IGNORE', rows);
  const insertIfAllNew = (rows: GuardRow[]): Promise<boolean> =>
    send('INSERT', rows).then(
      () => true,
      (error) => (errnoOf(error) === DUPLICATE_ENTRY ? false : Promise.reject(error)),
    );
  const find = async (groups: readonly string[], keys: string[]): Promise<Set<string>> =>
    new Set((await rowsFrom(connection)(SELECT, [groups, keys])).map(rowId));

  /**
   * MySQL has no RETURNING, and its error does not say which row was there in a form that can be relied on. So a read
   * makes a guess, and inserts prove it: unlike a read, they see what is committed at every isolation level.
   */
  async function insertMissing(rows: GuardRow[]): Promise<GuardRow[]> {
    const groups = [...new Set(rows.map(([group]) => group))];
    const keys = rows.map(([, key]) => key);
    for (let most = 0, fruitless = 0; fruitless < FRUITLESS_GUESSES; ) {
      // The read must not see this transaction's own rows, and the work must not inherit the read's snapshot.
      await connection.query('ROLLBACK AND CHAIN');
      const found = await find(groups, keys);
      await connection.query('ROLLBACK AND CHAIN');
      const missing = rows.filter((row) => !found.has(rowId(row)));
      const there = rows.filter((row) => found.has(rowId(row)));
      if ((await insertIfAllNew(missing)) && (await insert(there)) === 0) return missing;
      if (found.size > most) most = found.size;
      else fruitless++;
    }
    throw new Error('it refuses a row as a duplicate, and does not have that row');
  }

  return {
    async record(rows, notes) {
      if (await insertIfAllNew([...rows, ...notes])) return rows;
      const fresh = await insertMissing(rows);
      await insert(notes);
      return fresh;
    },
    insert,
    find,
  };
}
