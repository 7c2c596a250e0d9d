import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chmod, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './ports.ts';
import { type RunningProcess, startProcess } from './processes.ts';

export interface SqlServer {
  /** For `mysql2` or `pg`. */
  options: { host: string; port: number; user: string; database: string };
  /** Ends it without a clean shutdown. */
  crash(): Promise<void>;
  /** Starts it again, with its data and its port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

interface Recipe {
  install: string[];
  serve: string[];
  ready: RegExp;
  crashSignal: NodeJS.Signals;
  user: string;
  database: string;
}

/** Debian's `mariadb-server-core` and `mariadb-client-core`, which come without a service. */
export function startMariaDb(): Promise<SqlServer> {
  if (!existsSync('/usr/sbin/mariadbd')) throw new Error('Install mariadb-server-core and mariadb-client-core.');
  return startServer((data, port) => {
    const shared = ['--no-defaults', `--datadir=${data}`, '--innodb-buffer-pool-size=16M', '--innodb-log-file-size=8M'];
    const listen = ['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${data}/socket`];
    return {
      install: ['mariadb-install-db', ...shared, '--auth-root-authentication-method=normal', '--skip-name-resolve'],
      serve: ['/usr/sbin/mariadbd', ...shared, ...listen, '--skip-name-resolve', `--secure-file-priv=${data}/test`],
      ready: /ready for connections/,
      crashSignal: 'SIGKILL',
      user: 'root',
      database: 'test',
    };
  });
}

/** Debian's `postgresql`. The cluster that the package makes is not used. */
export async function startPostgres(): Promise<SqlServer> {
  const [version] = (await readdir('/usr/lib/postgresql').catch(() => [])).sort().reverse();
  if (!version) throw new Error('Install postgresql.');
  const bin = `/usr/lib/postgresql/${version}/bin`;
  return startServer((data, port) => ({
    install: [`${bin}/initdb`, '-D', data, '--username=postgres', '--auth=trust', '--no-sync', '-EUTF8', '--locale=C'],
    serve: [`${bin}/postgres`, '-D', data, '-h', '127.0.0.1', '-p', String(port), '-k', '', '-B', '16MB'],
    ready: /ready to accept connections/,
    // Its own way to crash, which also ends the back ends: each is in a process group of its own.
    crashSignal: 'SIGQUIT',
    user: 'postgres',
    database: 'postgres',
  }));
}

async function startServer(recipeFor: (data: string, port: number) => Recipe): Promise<SqlServer> {
  const cwd = await mkdtemp(join(tmpdir(), 'splashdown-sql-'));
  await chmod(cwd, 0o777);
  const port = await freePort();
  const { install, serve, ready, crashSignal, user, database } = recipeFor(join(cwd, 'data'), port);
  await promisify(execFile)(...unprivileged(install), { cwd });
  let server: RunningProcess;
  const restart = async (): Promise<void> => {
    server = await startProcess(...unprivileged(serve), { ready, cwd });
  };
  const crash = (): Promise<void> => server.kill(crashSignal);
  await restart();
  return {
    options: { host: '127.0.0.1', port, user, database },
    crash,
    restart,
    async stop() {
      await crash();
      await rm(cwd, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** Neither server runs as root. */
function unprivileged([command = '', ...args]: string[]): [string, string[]] {
  if (process.getuid?.() !== 0) return [command, args];
  return ['setpriv', ['--reuid=nobody', '--regid=nogroup', '--clear-groups', command, ...args]];
}
