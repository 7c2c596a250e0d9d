import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { InputError } from '../core/errors.ts';

export interface LoopbackServer {
  origin: string;
  /** Cuts the connections that are open, too. */
  stop(): Promise<void>;
}

const HOST = '127.0.0.1';

/** Serves this machine only. `cannotListen` words the error for a system code, such as EADDRINUSE. */
export async function serveOnLoopback(
  app: { fetch: Parameters<typeof getRequestListener>[0] },
  port: number,
  cannotListen: (code: string) => string,
): Promise<LoopbackServer> {
  // In `dev`, users' handlers share this process, so the global Request and Response stay Node's own.
  const server = createServer(getRequestListener(app.fetch, { hostname: HOST, overrideGlobalObjects: false }));
  await once(server.listen(port, HOST), 'listening').catch((error) => {
    throw new InputError(cannotListen(error.code));
  });
  return {
    origin: `http://${HOST}:${(server.address() as AddressInfo).port}`,
    stop: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
