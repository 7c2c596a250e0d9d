import type { Pool, PoolClient, QueryArrayResult } from 'pg';
import { type Driver, type GuardRow, rowId, type Session } from './driver.ts';
import { createGuard, type Guard } from './guard.ts';
import { lendPostgres } from './postgres-connection.ts';

export const POSTGRES_DDL = `CREATE TABLE IF NOT EXISTS splashdown_handled (
  group_name varchar(255) COLLATE "C" NOT NULL,
  idempotency_key varchar(32) COLLATE "C" NOT NULL,
  readable_key varchar(900) NOT NULL,
  handled_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (group_name, idempotency_key)
);
CREATE INDEX IF NOT EXISTS splashdown_handled_at ON splashdown_handled (handled_at);`;

const INSERT = `INSERT INTO splashdown_handled (group_name, idempotency_key, readable_key)
  SELECT * FROM unnest($1::text[], $2::text[], $3::text[]) ON CONFLICT DO NOTHING RETURNING group_name, idempotency_key`;
const SELECT = `SELECT group_name, idempotency_key FROM splashdown_handled
  WHERE group_name = ANY($1) AND idempotency_key = ANY($2)`;
const OLD_ROWS = `SELECT group_name, idempotency_key, to_json(handled_at) #>> '{}' FROM splashdown_handled h
  WHERE handled_at < now() - make_interval(secs => $1) AND handled_at >= $2 AND NOT EXISTS (
    SELECT 1 FROM splashdown_handled WHERE group_name = '#open' AND idempotency_key = h.idempotency_key)
  ORDER BY handled_at LIMIT $3`;
const REMOVE = `DELETE FROM splashdown_handled WHERE group_name = ANY($1) AND idempotency_key = ANY($2)
  AND ($3::float8 IS NULL OR handled_at < now() - make_interval(secs => $3))`;

/** All as text, whatever parsers the pool has. The setting exists from PostgreSQL 14, which has it on Linux only. */
const BEGIN = `BEGIN; SELECT pg_backend_pid()::text, extract(epoch FROM now())::text,
  (current_setting('client_connection_check_interval', true) = '0' AND version() LIKE '%linux%')::text`;
/** Without it, the server runs a statement to its end after the function has died, and keeps the locks. */
const WATCH_CLIENT = "SET LOCAL client_connection_check_interval = '1s';";
/** A user may end its own back ends. A cancel request would not pass RDS Proxy. */
const END = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE pid = $1 AND extract(epoch FROM xact_start)::text = $2`;

const DIAGNOSES: Record<string, ReturnType<Driver<unknown>['diagnose']>> = {
  '42P01': 'no-table',
  '40001': 'deadlock',
  '40P01': 'deadlock',
  '53100': 'storage',
  '58030': 'storage',
};

/** A lost connection is also an `error` event, which ends the process if nobody listens. Its next query says it all. */
const ignore = (): void => {};

export function postgresGuard(pool: Pool): Guard<PoolClient> {
  if (pool.listenerCount('error') === 0) pool.on('error', ignore);
  const select = async (text: string, values?: unknown[]): Promise<unknown[][]> =>
    (await pool.query({ text, values, rowMode: 'array' })).rows;
  return createGuard({
    name: 'PostgreSQL',
    ddl: 'POSTGRES_DDL',
    connect: async () => sessionOf(await pool.connect()),
    diagnose: (error) => DIAGNOSES[(error as { code?: string } | undefined)?.code ?? ''],
    pool,
    pruning: {
      select,
      oldRows: (...values) => select(OLD_ROWS, values),
      remove: async (groups, keys, seconds) =>
        (await pool.query(REMOVE, [groups, keys, seconds ?? null])).rowCount ?? 0,
    },
  });
}

function sessionOf(client: PoolClient): Session<PoolClient> {
  client.on('error', ignore);
  let returned = false;
  let transaction: unknown[] = [];
  let watch = false;
  function giveBack(destroy: boolean): void {
    if (returned) return;
    returned = true;
    client.release(destroy);
    if (!destroy) client.off('error', ignore);
  }
  const rowIds = async (text: string, values: unknown[]): Promise<Set<string>> =>
    new Set((await client.query({ text, values, rowMode: 'array' })).rows.map(rowId));
  /** With one parameter for each column, any number of rows fits. */
  function insert(rows: GuardRow[]): Promise<Set<string>> {
    const columns = [0, 1, 2].map((column) => rows.map((row) => row[column]));
    return rowIds(INSERT, columns);
  }
  return {
    lend: (admit) => lendPostgres(client, admit),
    async begin() {
      const results = (await client.query({ text: BEGIN, rowMode: 'array' })) as unknown as QueryArrayResult[];
      const [pid, began, unwatched] = results[1]?.rows[0] ?? [];
      transaction = [pid, began];
      // A proxy gives its clients process IDs of its own, and may pin a connection over a SET.
      watch = unwatched === 'true' && Number(pid) === (client as { processID?: number }).processID;
    },
    beginWork: () => client.query(`${watch ? WATCH_CLIENT : ''}SAVEPOINT splashdown`),
    transaction: () => transaction,
    end: (other) => client.query(END, other),
    run: (statement) => client.query(statement),
    async record(rows, notes) {
      const inserted = await insert([...rows, ...notes]);
      return rows.filter((row) => inserted.has(rowId(row)));
    },
    insert,
    find: (...values) => rowIds(SELECT, values),
    async commit() {
      // For a doomed transaction the server raises no error, and only its answer's tag differs.
      const { command } = await client.query('COMMIT');
      if (command !== 'COMMIT')
        throw new Error('PostgreSQL rolled back instead of committing, so nothing was written.');
    },
    rollBack: () => client.query('ROLLBACK').then(() => true),
    ping: () => client.query(';'),
    release: async () => giveBack(false),
    destroy: () => giveBack(true),
  };
}
