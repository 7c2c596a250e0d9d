import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * Stands between a bridge and SQS, so that a fault always strikes in the middle of the flow. While the brake is on,
 * SQS stores what is sent, but the bridge gets no answer.
 */
export async function startSqsBrake(sqsEndpoint: string) {
  let answersLeft = Infinity;
  const withheld: (() => void)[] = [];
  const server = createServer((incoming, outgoing) => {
    const { method, headers, url = '' } = incoming;
    const forwarded = request(sqsEndpoint + url, { method, headers }, (answer) => {
      const pass = () => void answer.pipe(outgoing.writeHead(answer.statusCode as number, answer.headers));
      if (String(headers['x-amz-target']).endsWith('SendMessageBatch') && answersLeft-- <= 0) withheld.push(pass);
      else pass();
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Answers this many more sends. */
    applyAfter(sends: number) {
      answersLeft = sends;
    },
    isHolding: () => withheld.length > 0,
    release() {
      answersLeft = Infinity;
      for (const pass of withheld.splice(0)) pass();
    },
  };
}
