import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { jsonBody } from '../../lib/rocketmq/classic/answers.ts';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { queueReader } from '../../lib/rocketmq/classic/reader.ts';
import { plainClassicConnection, plainConnection } from '../../lib/rocketmq/connection.ts';
import type { Delivery, Receiver } from '../../lib/rocketmq/delivery.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/grpc/sender.ts';
import { openHalfSender } from '../../lib/rocketmq/grpc/transactions.ts';
import { EVERY_MESSAGE, filterFor } from '../../lib/topology/subscription.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';

const each = (names: string, layout = {}) => Object.fromEntries(names.split(' ').map((name) => [name, layout]));
const SOON = { timeout: 60_000, interval: 100 };

let broker: RealBroker;
beforeAll(async () => {
  broker = await startRealBroker({
    topics: {
      ...each('paid_v1 v1 ORDERS shop%ORDERS PLAIN MOVED SHARED', { queues: 1 }),
      ...each('PAY shop%PAY', { queues: 1, type: 'TRANSACTION' }),
    },
    groups: {
      ...each('points points_paid'),
      'shop%points': { retries: 0 },
      'shop%splashdown-dlq': { retries: 10_000 },
    },
    // As on a stock broker.
    settings: { enablePropertyFilter: 'false' },
  });
  // A cold JVM on a busy machine can miss the deadline of its first call.
  await vi.waitFor(() => send('PLAIN', 'first'), SOON);
}, 600_000);
afterAll(() => broker?.stop());

const connection = (namespace = '') => ({ ...plainConnection(broker.endpoint), namespace });
const textOf = ({ message }: Delivery) => Buffer.from(message.body).toString();

async function send(topic: string, text: string, { namespace = '', tag = 'PAID' } = {}) {
  const sender = await openSender(connection(namespace), topic);
  await sender.send({ tag, body: Buffer.from(text) });
  await sender.close();
}

async function receiverOf(group: string, topic: string, { namespace = '', filter = EVERY_MESSAGE } = {}) {
  const receiver = await openReceiver(connection(namespace), { site: 'main', group, topic, filter, ordered: false });
  onTestFinished(receiver.close);
  return receiver;
}

const receive = (receiver: Receiver, from = 'broker-a') =>
  receiver.receive({ broker: from, count: 32, bytes: 1e6, invisibleMs: 120_000, waitMs: 1_000 });

async function next(receiver: Receiver, from?: string): Promise<Delivery[]> {
  for (;;) {
    const deliveries = await receive(receiver, from);
    if (deliveries.length > 0) return deliveries;
  }
}

test("a group that shares its retry topic with a stranger gets its own retries, and leaves the stranger's", async () => {
  const ours = await receiverOf('points', 'paid_v1', { filter: filterFor(['PAID', "IT'S"]) });
  const theirs = await receiverOf('points_paid', 'v1');
  await send('v1', 'theirs');
  await theirs.release((await next(theirs))[0], 1_000);
  expect((await next(theirs)).map(textOf)).toEqual(['theirs']);

  await send('paid_v1', 'filtered out', { tag: 'OTHER' });
  await send('paid_v1', 'ours', { tag: "IT'S" });
  const first = await next(ours);
  expect(first.map(textOf)).toEqual(['ours']);
  await ours.release(first[0], 1_000);
  expect((await next(ours)).map((delivery) => [textOf(delivery), delivery.attempt])).toEqual([['ours', 2]]);
});

test("a classic group's retry topic gives none of the retries that a gRPC stranger keeps there", async () => {
  const theirs = await receiverOf('points', 'SHARED');
  await send('SHARED', 'theirs');
  await theirs.release((await next(theirs))[0], 1_000);
  await next(theirs);
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  onTestFinished(cluster.close);
  const source = { site: 'main', group: 'points_SHARED', topic: '%RETRY%points_SHARED', filter: EVERY_MESSAGE };
  const [{ name, master }] = await cluster.route('SHARED');
  const reader = queueReader(cluster, source).at(name, master);
  expect(await reader.pull(0, 0, { count: 1, bytes: 99, waitMs: 0 })).toMatchObject({ messages: [], next: 1 });
});

test('with a namespace, sends, receives and dead letters use the names that Java uses', async () => {
  const namespace = 'shop';
  await send('ORDERS', 'plain');
  await send('ORDERS', 'sent', { namespace });
  await send('shop%ORDERS', 'prefixed');
  const receiver = await receiverOf('points', 'ORDERS', { namespace });
  const deliveries = await next(receiver);
  expect(deliveries.map((delivery) => [delivery.message.topic, textOf(delivery)])).toEqual([
    ['ORDERS', 'sent'],
    ['ORDERS', 'prefixed'],
  ]);
  expect((await next(await receiverOf('points', 'ORDERS'))).map(textOf)).toEqual(['plain']);

  expect(await receiver.acknowledge([deliveries[0]])).toEqual([]);
  await receiver.release(deliveries[1], 1_000);
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  onTestFinished(cluster.close);
  await expect.poll(() => receive(receiver).then(() => cluster.route('%DLQ%shop%points')), SOON).toHaveLength(1);
  const dead = await next(await receiverOf('splashdown-dlq', '%DLQ%points', { namespace }));
  expect(dead.map(textOf)).toEqual(['prefixed']);
  expect(dead[0].message.topic).not.toContain('shop');
});

test('with a namespace, a transaction gets its check-back and commits to the prefixed topic', async () => {
  const sender = await openHalfSender(connection('shop'), 'PAY', (half) => void half.end('committed'));
  onTestFinished(sender.close);
  await sender.sendHalf({ body: Buffer.from('half') });
  expect(textOf((await next(await receiverOf('points', 'shop%PAY')))[0])).toBe('half');
});

test('with a namespace, a topic that exists only without it is neither read nor written', async () => {
  const refusal = { problem: 'no-topic', message: expect.stringMatching(/shop%PLAIN.*remove namespace/s) };
  await expect(send('PLAIN', 'lost', { namespace: 'shop' })).rejects.toMatchObject(refusal);
  await expect(receiverOf('points', 'PLAIN', { namespace: 'shop' })).rejects.toMatchObject(refusal);
});

test('a message names the broker that holds it, when the proxy has picked another than the one asked for', async () => {
  // A second broker in the route, which the proxy does not have.
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  onTestFinished(cluster.close);
  const topic = (topicName: string) => [topicName, { topicName, readQueueNums: 1, writeQueueNums: 0, perm: 4 }];
  const topicConfigTable = Object.fromEntries([topic('MOVED'), topic('gone')]);
  const fields = { brokerName: 'gone', brokerId: 0, clusterName: 'DefaultCluster', compressed: false, bodyCrc32: 0 };
  await cluster.call(broker.nameServer, {
    code: 103,
    fields: { ...fields, brokerAddr: '127.0.0.1:1', haServerAddr: '127.0.0.1:1' },
    body: jsonBody({ topicConfigSerializeWrapper: { dataVersion: {}, topicConfigTable } }),
  });

  await send('MOVED', 'acknowledged');
  await send('MOVED', 'released');
  const receiver = await receiverOf('points', 'MOVED');
  expect(receiver.brokers).toEqual(['broker-a', 'gone']);
  const [first, second] = await next(receiver, 'gone');
  expect([first, second].map(({ message }) => message.place.broker)).toEqual(['broker-a', 'broker-a']);
  expect(await receiver.acknowledge([first])).toEqual([]);
  await receiver.release(second, 1_000);
  expect((await next(receiver)).map(textOf)).toEqual(['released']);
});
