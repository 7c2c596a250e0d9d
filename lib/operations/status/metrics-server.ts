import { Hono } from 'hono';
import type { Clock } from '../../core/clock.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import { reportError } from '../../core/error-report.ts';
import { serveOnLoopback } from '../loopback-server.ts';
import type { Stage } from '../stage.ts';
import { exposition } from './exposition.ts';
import { readRecent, readStored } from './snapshot.ts';

export interface MetricsServer {
  url: string;
  stop(): Promise<void>;
}

const STORED_FRESH_MS = 10 * SECOND_MS;
const PROMETHEUS_TEXT = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' };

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

  const app = new Hono()
    .all('/metrics', async (c) => {
      const [now, cloudWatch] = await Promise.all([stored(), recent()]);
      return c.body(exposition(stage.topology, { ...now, cloudWatch }), 200, PROMETHEUS_TEXT);
    })
    .notFound((c) => c.body('The metrics are at /metrics.\n', 404, PROMETHEUS_TEXT))
    .onError((error, c) => {
      // Old numbers or zeros would read as health. A failed scrape sets Prometheus's `up` to 0.
      log.error('The stage could not be read', { error: reportError(error).message });
      return c.body('The stage could not be read. See the log of splashdown metrics.\n', 503, PROMETHEUS_TEXT);
    });

  const { origin, stop } = await serveOnLoopback(
    app,
    port,
    (code) => `Cannot listen on port ${port} (${code}). Choose another with --port.`,
  );
  return { url: `${origin}/metrics`, stop };
}

/** AWS bills each reading, so scrapes share one while it is fresh, however many there are. */
function shared<T>(clock: Clock, freshMs: number, read: () => Promise<T>): () => Promise<T> {
  let last: { at: number; result: Promise<T> } | undefined;
  return () => {
    if (!last || clock.now() - last.at >= freshMs) last = { at: clock.now(), result: read() };
    return last.result;
  };
}
