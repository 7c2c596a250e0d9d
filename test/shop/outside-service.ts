import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** Stands in for the shop's services and an alert webhook. It keeps what it accepted, by path. */
export async function startOutsideService() {
  const accepted = { '/notify': [], '/alerts': [], '/card': [], '/parcel': [] };
  /** `refusals` has the statuses that the first parcels of an order get. */
  const service = { status: 200, refusals: {} };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const status = service.refusals[body.orderId]?.shift() ?? service.status;
    if (status === 200) accepted[request.url].push(body);
    response.writeHead(status).end(body.paymentId && `charge-of-${body.paymentId}`);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(service, {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    notifications: accepted['/notify'],
    alerts: accepted['/alerts'],
    cards: accepted['/card'],
    parcels: accepted['/parcel'],
    stop: () => server.close().closeAllConnections(),
  });
}
