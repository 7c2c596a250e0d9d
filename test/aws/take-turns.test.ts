import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { GetQueueAttributesCommand } from '@aws-sdk/client-sqs';
import { GetCommand } from '@aws-sdk/lib-dynamodb';
import { test } from 'vitest';
import { BOUNDED_REQUESTS } from '../../lib/aws/platform.ts';
import { openQueues } from '../../lib/aws/queues.ts';
import { systemClock } from '../../lib/core/clock.ts';
import { createDocumentClient } from '../../lib/store/document-client.ts';
import { createServices } from '../../lib/store/services.ts';

const CALLS = 120;

/** It keeps every socket busy for longer than connecting may take, and then answers at once. */
async function slowToStart(onTestFinished) {
  let awake: Promise<void>;
  let answered = 0;
  const server = createServer(async (request, response) => {
    request.resume();
    awake ??= sleep(BOUNDED_REQUESTS.connectionTimeout + 300);
    await awake;
    answered++;
    response.end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const platform = {
    aws: { endpoint, maxAttempts: 1, requestHandler: { ...BOUNDED_REQUESTS, requestTimeout: 60_000 } },
    clock: systemClock,
    resources: { stateTable: 'state', bodyBucket: 'bodies', queueUrlPrefix: `${endpoint}/0/` },
    write() {},
  };
  return { platform, answered: () => answered };
}

test.concurrent.for([
  ['the state table', (platform) => createServices(platform).table, (table) => table.get({ pk: 'a', sk: 'b' })],
  [
    "a handler's db",
    ({ aws }) => createDocumentClient(aws),
    (db) => db.send(new GetCommand({ TableName: 'stock', Key: { sku: 'tea' } })),
  ],
  [
    "an operator's SQS",
    (platform) => createServices(platform).sqs,
    (sqs) => sqs.send(new GetQueueAttributesCommand({ QueueUrl: 'points' })),
  ],
  ["a consumer's queues", openQueues, (queues) => queues.isEmpty('points')],
] as const)('%s: waiting for a socket is no failure to connect', async ([, open, call], { expect, onTestFinished }) => {
  const { platform, answered } = await slowToStart(onTestFinished);
  const client = open(platform);
  const results = await Promise.allSettled(Array.from({ length: CALLS }, () => call(client)));
  expect(results.filter(({ status }) => status === 'rejected').slice(0, 1)).toEqual([]);
  expect(answered()).toBe(CALLS);
});
