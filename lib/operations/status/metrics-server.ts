import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Clock } from '../../core/clock.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import { reportError } from '../../core/error-report.ts';
import { InputError } from '../../core/errors.ts';
import type { Stage } from '../stage.ts';
import { exposition } from './exposition.ts';
import { readRecent, readStored } from './snapshot.ts';

export interface MetricsServer {
  url: string;
  stop(): Promise<void>;
}

const STORED_FRESH_MS = 10 * SECOND_MS;

export async function startMetricsServer(
  stage: Stage,
  { port, cloudWatch }: { port: number; cloudWatch: boolean },
): Promise<MetricsServer> {
  const { clock, log } = stage.stores;
  const stored = shared(clock, STORED_FRESH_MS, () => readStored(stage));
  const recent = shared(clock, MINUTE_MS, async () => {
    const view = cloudWatch ? await readRecent(stage) : undefined;
    if (view && 'error' in view) log.warn('CloudWatch could not be read', view);
    return view;
  });

  async function answer(path: string | undefined): Promise<[status: number, body: string]> {
    if (path !== '/metrics') return [404, 'The metrics are at /metrics.\n'];
    try {
      const [now, cloudWatch] = await Promise.all([stored(), recent()]);
      return [200, exposition(stage.topology, { ...now, cloudWatch })];
    } catch (error) {
      // Old numbers or zeros would read as health. A failed scrape sets Prometheus's `up` to 0.
      log.error('The stage could not be read', { error: reportError(error).message });
      return [503, 'The stage could not be read. See the log of splashdown metrics.\n'];
    }
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request.url?.split('?')[0]);
    response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    throw new InputError(`Cannot listen on port ${port} (${error.code}). Choose another with --port.`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/metrics`,
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** AWS bills each reading, so scrapes share one while it is fresh, however many there are. */
function shared<T>(clock: Clock, freshMs: number, read: () => Promise<T>): () => Promise<T> {
  let last: { at: number; result: Promise<T> } | undefined;
  return () => {
    if (!last || clock.now() - last.at >= freshMs) last = { at: clock.now(), result: read() };
    return last.result;
  };
}
