import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** Stands in for the notification service and an alert webhook. It keeps what it accepted, by path. */
export async function startOutsideService() {
  const accepted = { '/notify': [], '/alerts': [] };
  const service = { status: 200 };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (service.status === 200) accepted[request.url].push(body);
    response.writeHead(service.status).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(service, {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    notifications: accepted['/notify'],
    alerts: accepted['/alerts'],
    stop: () => server.close().closeAllConnections(),
  });
}
