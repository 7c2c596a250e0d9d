import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { deflateSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { openCluster } from '../../../lib/rocketmq/classic/cluster.ts';
import { REQUEST } from '../../../lib/rocketmq/classic/codes.ts';
import { readFrames } from '../../../lib/rocketmq/classic/frames.ts';
import { queueReader } from '../../../lib/rocketmq/classic/reader.ts';
import { plainClassicConnection } from '../../../lib/rocketmq/connection.ts';
import { EVERY_MESSAGE } from '../../../lib/topology/subscription.ts';
import { freePort } from '../../support/ports.ts';
import { answer, record } from './wire.ts';

/** A socket that gives each client these bytes, one reply for each time that it speaks, and then hangs up. */
async function replying(...replies: Buffer[]) {
  const server = createServer((socket) => {
    const left = [...replies];
    socket.on('error', () => {}).on('data', () => socket[left.length > 1 ? 'write' : 'end'](left.shift()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

function clusterAt(...nameServers: string[]) {
  const cluster = openCluster(plainClassicConnection(...nameServers));
  onTestFinished(cluster.close);
  return cluster;
}

async function pullFrom(body: Buffer, request = {}) {
  const address = await replying(answer({ body, fields: { nextBeginOffset: '3', minOffset: '0', maxOffset: '3' } }));
  const reader = queueReader(clusterAt(), { site: 'main', group: 'g', topic: 'T', filter: EVERY_MESSAGE });
  return reader.at('a', address).pull(0, 0, { count: 30, bytes: Infinity, waitMs: 0, ...request });
}

const route = (text: string) => answer({ body: Buffer.from(text) });
const ROUTE = `{"brokerDatas":[{"brokerAddrs":{0:"10.0.0.1:10911",1:"10.0.0.2:10911"},"brokerName":"a"}],
  "queueDatas":[{"brokerName":"a","perm":4,"readQueueNums":8,"writeQueueNums":8}]}`;

test.each([
  ['another protocol', Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n'), /sent bytes that do not start a frame.*9876/],
  ['half a frame', route(ROUTE).subarray(0, 50), /cannot be reached \(it closed the connection\)/],
  ['a route that is not JSON', route('{"brokerDatas":'), /a route that cannot be read/],
  ['a billion queues', route(ROUTE.replace(':8', ':1000000000')), /a route that cannot be read/],
  ['a port that cannot exist', route(ROUTE.replace('10911', '99999')), /a route that cannot be read/],
])('a name server that sends %s gives an error that says so', async (_, bytes, message) => {
  await expect(clusterAt(await replying(bytes)).route('T')).rejects.toThrow(message);
});

test('the route comes from the first name server that has one', async () => {
  const [down, empty] = [`127.0.0.1:${await freePort()}`, await replying(answer({ code: 17 }))];
  expect(await clusterAt(down, empty, await replying(route(ROUTE))).route('T')).toEqual([
    { name: 'a', cluster: '', master: '10.0.0.1:10911', slaves: ['10.0.0.2:10911'], readQueues: 8, writeQueues: 0 },
  ]);
  await expect(clusterAt(down, empty).route('T')).rejects.toMatchObject({ problem: 'no-topic' });
});

test('a server that is busy is asked twice more', async () => {
  const busy = [1, 2, 3].map((id) => answer({ id, code: 2, remark: 'broker busy' }));
  const relenting = await replying(busy[0], busy[1], answer({ id: 3, body: Buffer.from(ROUTE) }));
  expect(await clusterAt(relenting).route('T')).toMatchObject([{ name: 'a' }]);
  await expect(clusterAt(await replying(...busy)).route('T')).rejects.toThrow('failed (2: broker busy)');
});

test('a pull ends before a damaged record, and fails once that is the first', async () => {
  const broken = record({ offset: 1 }).fill(0, 4, 8);
  const pulled = await pullFrom(Buffer.concat([record(), broken, record({ offset: 2 })]));
  expect([pulled.messages.length, pulled.next]).toEqual([1, 1]);
  await expect(pullFrom(broken)).rejects.toThrow(/The broker at .* sent a damaged message record/);
});

test('a compressed body is restored only once there is room for it', async () => {
  const beforeInflating = () => Promise.reject(new Error('no room'));
  expect((await pullFrom(record(), { beforeInflating })).messages).toHaveLength(1);
  const compressed = record({ flags: 1, body: deflateSync('body') });
  await expect(pullFrom(compressed, { beforeInflating })).rejects.toThrow('no room');
});

test('on a slow link a pull may take longer than its timeout, and a lock does not wait behind it', async () => {
  const server = createServer((socket) => {
    const reply = async ({ id, code }) => {
      if (code !== REQUEST.pull) return socket.write(answer({ id }));
      for (const byte of answer({ id })) await sleep(40).then(() => socket.write(Buffer.of(byte)));
    };
    socket.on('error', () => {}).on('data', readFrames(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const [cluster, answered] = [clusterAt(), []];
  const ask = (code) =>
    cluster.call(`127.0.0.1:${server.address().port}`, { code }, { timeoutMs: 2_000 }).then(() => answered.push(code));
  await Promise.all([ask(REQUEST.pull), sleep(100).then(() => ask(REQUEST.lock))]);
  expect(answered).toEqual([REQUEST.lock, REQUEST.pull]);
});
