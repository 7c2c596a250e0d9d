import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** An outside service that answers with these statuses first, and then with 200. Each answer's body is an ID. */
export async function startService(name: string, ...statuses: number[]) {
  const calls: { key: unknown; body: unknown }[] = [];
  const server = createServer(async (request, response) => {
    calls.push({ key: request.headers['idempotency-key'], body: await json(request) });
    response.writeHead(statuses.shift() ?? 200).end(`${name}-${calls.length}`);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { calls, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
