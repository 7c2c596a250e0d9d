import type { Pool, PoolClient } from 'pg';
import type { Driver, Session } from './driver.ts';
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

const INSERT = `INSERT INTO splashdown_handled (group_name, idempotency_key, readable_key) VALUES ($1, $2, $3)
  ON CONFLICT DO NOTHING`;
const SELECT = 'SELECT group_name FROM splashdown_handled WHERE idempotency_key = $1 AND group_name = ANY($2)';
const PRUNE = `DELETE FROM splashdown_handled WHERE (group_name, idempotency_key) IN (
  SELECT group_name, idempotency_key FROM splashdown_handled
  WHERE handled_at < now() - make_interval(secs => $1) LIMIT $2)`;

const DIAGNOSES: Record<string, ReturnType<Driver<unknown>['diagnose']>> = {
  '42P01': 'no-table',
  '25006': 'read-only',
};

/** A lost connection is also an `error` event, which ends the process if nobody listens. Its next query says it all. */
const ignore = (): void => {};

export function postgresGuard(pool: Pool): Guard<PoolClient> {
  if (pool.listenerCount('error') === 0) pool.on('error', ignore);
  return createGuard({
    name: 'PostgreSQL',
    ddl: 'POSTGRES_DDL',
    connect: async () => sessionOf(await pool.connect()),
    diagnose: (error) => DIAGNOSES[(error as { code?: string } | undefined)?.code ?? ''],
    deleteOlderThan: async (seconds, limit) => (await pool.query(PRUNE, [seconds, limit])).rowCount ?? 0,
  });
}

function sessionOf(client: PoolClient): Session<PoolClient> {
  client.on('error', ignore);
  let returned = false;
  function giveBack(destroy: boolean): void {
    if (returned) return;
    returned = true;
    client.release(destroy);
    if (!destroy) client.off('error', ignore);
  }
  return {
    lend: (admit) => lendPostgres(client, admit),
    begin: () => client.query('BEGIN'),
    run: (statement) => client.query(statement),
    insert: async (row) => (await client.query(INSERT, row)).rowCount === 1,
    groupsWith: async (key, groups) => (await client.query(SELECT, [key, groups])).rows.map((row) => row.group_name),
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
