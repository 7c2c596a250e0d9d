import type { Socket } from 'node:net';
import type { Pool as CallbackPool } from 'mysql2';
import type { Pool, PoolConnection, ResultSetHeader } from 'mysql2/promise';
import type { Driver, Session } from './driver.ts';
import { createGuard, type Guard } from './guard.ts';
import { lendMysql } from './mysql-connection.ts';
import { errnoOf, guardRowsOn, rowsFrom } from './mysql-rows.ts';

export const MYSQL_DDL = `CREATE TABLE IF NOT EXISTS splashdown_handled (
  group_name varchar(255) NOT NULL,
  idempotency_key char(32) NOT NULL,
  readable_key varchar(900) NOT NULL,
  handled_at datetime NOT NULL,
  PRIMARY KEY (group_name, idempotency_key),
  KEY splashdown_handled_at (handled_at)
) ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin;`;

const OLD_ROWS = `SELECT h.group_name, h.idempotency_key, CAST(h.handled_at AS char) FROM splashdown_handled h
  LEFT JOIN splashdown_handled note ON note.group_name = '#open' AND note.idempotency_key = h.idempotency_key
  WHERE h.handled_at < UTC_TIMESTAMP() - INTERVAL ? SECOND AND h.handled_at >= ? AND note.group_name IS NULL
  ORDER BY h.handled_at LIMIT ?`;
const REMOVE = `DELETE FROM splashdown_handled WHERE group_name IN (?) AND idempotency_key IN (?)
  AND (? IS NULL OR handled_at < UTC_TIMESTAMP() - INTERVAL ? SECOND)`;
/** Behind a proxy, or after a failover, the ID alone could be someone else's. */
const FIND_CONNECTION = 'SELECT id FROM information_schema.processlist WHERE id = ? AND host LIKE ?';

const OPTION_PREVENTS = 1290;
const INCOMPLETE_ROLLBACK = 1196;
const STATUS_AUTOCOMMIT = 2;

const DIAGNOSES: Record<number, ReturnType<Driver<unknown>['diagnose']>> = {
  1021: 'storage',
  1030: 'storage',
  1114: 'storage',
  1146: 'no-table',
  1153: 'too-large',
  1180: 'storage',
  1213: 'deadlock',
  1836: 'read-only',
};

function diagnose(error: unknown): ReturnType<Driver<unknown>['diagnose']> {
  if (errnoOf(error) !== OPTION_PREVENTS) return DIAGNOSES[errnoOf(error)];
  // Options such as --secure-file-priv share the number. The text has the option's name in every language.
  return /read[-_]only/i.test((error as Error).message) ? 'read-only' : undefined;
}

/** For MySQL and MariaDB. The work's tables must be InnoDB, or another engine with transactions. */
export function mysqlGuard(given: Pool | CallbackPool): Guard<PoolConnection> {
  const pool = 'promise' in given ? given.promise() : given;
  return createGuard({
    name: 'MySQL',
    ddl: 'MYSQL_DDL',
    connect: async () => sessionOf(await pool.getConnection()),
    diagnose,
    pool: given,
    pruning: {
      select: rowsFrom(pool),
      oldRows: (...values) => rowsFrom(pool)(OLD_ROWS, values),
      remove: async (groups, keys, seconds) =>
        (await pool.query<ResultSetHeader>(REMOVE, [groups, keys, seconds ?? null, seconds ?? 0]))[0].affectedRows,
    },
  });
}

function sessionOf(connection: PoolConnection): Session<PoolConnection> {
  let autocommit = false;
  const port = (connection.connection as unknown as { stream?: Socket }).stream?.localPort;
  const rows = rowsFrom(connection);
  return {
    lend: (admit) => lendMysql(connection, admit),
    async begin() {
      const [{ serverStatus }] = await connection.query<ResultSetHeader>('START TRANSACTION');
      autocommit = (serverStatus & STATUS_AUTOCOMMIT) !== 0;
      // A deadlock ends the transaction. If the work swallowed it, each later statement would commit without the row.
      if (autocommit) await connection.query('SET autocommit = 0');
    },
    beginWork: () => connection.query('SAVEPOINT splashdown'),
    transaction: () => [connection.threadId, `%:${port}`],
    async end(other) {
      for (const [id] of await rows(FIND_CONNECTION, other)) await connection.query('KILL ?', [Number(id)]);
    },
    run: (statement) => connection.query(statement),
    ...guardRowsOn(connection),
    commit: () => connection.query('COMMIT'),
    async rollBack() {
      const [{ warningStatus }] = await connection.query<ResultSetHeader>('ROLLBACK');
      return !warningStatus || (await rows('SHOW WARNINGS')).every(([, code]) => Number(code) !== INCOMPLETE_ROLLBACK);
    },
    ping: () => connection.query('SELECT 1'),
    async release() {
      if (autocommit) await connection.query('SET autocommit = 1');
      connection.release();
    },
    destroy: () => connection.destroy(),
  };
}
