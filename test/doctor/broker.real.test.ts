import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { plainClassicConnection, plainConnection } from '../../lib/rocketmq/connection.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { EVERY_MESSAGE } from '../../lib/topology/subscription.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';
import { examine, faults, runFixes } from './examine.ts';

let broker: RealBroker;
beforeAll(async () => {
  broker = await startRealBroker({
    tls: true,
    topics: { ORDERS: {}, PAY: {}, OLD: { queues: 1 }, '%DLQ%late': { queues: 1 } },
    groups: { late: {}, unset: {}, points: {}, steps: {}, endless: { retries: 2 ** 31 - 1 } },
  });
}, 600_000);
afterAll(() => broker?.stop());

function stageOf(consumers = [points()], stage = {}, settings = {}) {
  const brokers = { main: { endpoints: [broker.endpoint], ...settings } };
  return topologyFor(consumers, { stage: { brokers, ...stage } }).topology;
}

test('it takes no message: each is still there, on its first delivery', async () => {
  const connection = plainConnection(broker.endpoint);
  const sender = await openSender(connection, 'ORDERS');
  for (const body of ['1', '2', '3']) await sender.send({ tag: 'PAID', body: Buffer.from(body) });
  await sender.close();

  const topology = stageOf();
  expect(await examine(topology)).toContainEqual(expect.objectContaining({ status: 'ok', subject: 'group points' }));

  const receiver = await openReceiver(connection, {
    ...topology.groups[0].subscriptions[0],
    group: 'points',
    ordered: false,
  });
  const attempts: number[] = [];
  for (let round = 0; round < 5 && attempts.length < 3; round++) {
    const request = { broker: receiver.brokers[0], count: 32, bytes: 1e6, invisibleMs: 60_000, waitMs: 1_000 };
    attempts.push(...(await receiver.receive(request)).map(({ attempt }) => attempt));
  }
  await receiver.close();
  expect(attempts).toEqual([1, 1, 1]);
});

test('TLS fails without the private CA, and passes with it', async () => {
  const [without] = await examine(stageOf(undefined, {}, { tls: true }));
  expect(without).toMatchObject({ status: 'problem', detail: expect.stringContaining('caSecret') });
  const topology = stageOf(undefined, {}, { tls: true, caSecret: 'ca' });
  expect((await examine(topology, { readSecret: async () => broker.ca }))[0].status).toBe('ok');
});

test('the commands that it prints, run by a shell, put the broker right', { timeout: 240_000 }, async () => {
  const consumers = [
    points({ group: 'a|b', publishes: ['POINTS'] }),
    points({ group: 'endless' }),
    points({ group: 'steps', ordered: true }),
  ];
  const topology = stageOf(consumers, { transactionalTopics: ['PAY'] });
  const checks = await examine(topology);
  expect(faults(checks)).toEqual([
    'problem topic POINTS: mqadmin updateTopic -t POINTS -a +message.type=NORMAL',
    'problem topic PAY: mqadmin updateTopic -t PAY -a +message.type=TRANSACTION -r 4 -w 4',
    "problem group a|b: mqadmin updateSubGroup -g 'a|b'",
    'problem group endless: mqadmin updateSubGroup -g endless -r 16',
    'problem group steps: mqadmin updateSubGroup -g steps -o true',
    'problem group splashdown-dlq: mqadmin updateSubGroup -g splashdown-dlq -r 10000',
  ]);

  await runFixes(broker, checks);
  // The proxy keeps what it knows of a topic or group for a while.
  await expect.poll(async () => faults(await examine(topology)), { timeout: 60_000, interval: 2_000 }).toEqual([]);
});

test('with gRPC alone, its commands give a new group its start, and the reader all dead letters', {
  timeout: 240_000,
}, async () => {
  await broker.command('group splashdown-dlq retries=10000');
  // As if the first messages had left the broker's memory.
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  onTestFinished(cluster.close);
  const [{ master }] = await cluster.route('OLD');
  await cluster.call(master, { code: 25, body: Buffer.from('initPopOffsetByCheckMsgInMem=false') });
  const connection = plainConnection(broker.endpoint);
  async function send(topic, bodies) {
    const sender = await openSender(connection, topic);
    for (const body of bodies) await sender.send({ tag: 'PAID', body: Buffer.from(body) });
    await sender.close();
  }
  async function received(group, topic) {
    const receiver = await openReceiver(connection, {
      site: 'main',
      group,
      topic,
      filter: EVERY_MESSAGE,
      ordered: false,
    });
    const request = { broker: 'broker-a', count: 32, bytes: 1e6, invisibleMs: 60_000, waitMs: 10_000 };
    const deliveries = await receiver.receive(request).finally(receiver.close);
    return deliveries.map(({ message }) => Buffer.from(message.body).toString());
  }
  await send('OLD', ['before']);
  await sleep(5);
  const deployedAt = Date.now();
  await send('OLD', ['after 1', 'after 2']);
  await send('%DLQ%late', ['dead 1', 'dead 2']);

  const checks = await examine(stageOf([points({ group: 'late', topic: 'OLD' })]), {
    deployTime: async () => deployedAt,
  });
  expect(faults(checks)).toEqual([
    'warning start of splashdown-dlq on %DLQ%late: mqadmin resetOffsetByTime -g splashdown-dlq -t %DLQ%late -s 0',
    `warning start of late on OLD: mqadmin resetOffsetByTime -g late -t OLD -s ${deployedAt}`,
  ]);
  expect([await received('unset', 'OLD'), await received('unset', '%DLQ%late')]).toEqual([['after 2'], ['dead 2']]);
  await runFixes(broker, checks);
  expect(await received('late', 'OLD')).toEqual(['after 1', 'after 2']);
  expect(await received('splashdown-dlq', '%DLQ%late')).toEqual(['dead 1', 'dead 2']);
  expect(await broker.mqadmin('consumerProgress', '-g', 'late', '-t', 'OLD')).toMatch(/^OLD +broker-a +0 +3 /m);
});

test('a wrong password is a problem, and so is a group that the user may not use', { timeout: 240_000 }, async () => {
  const guarded = await startRealBroker({
    tls: true,
    topics: { ORDERS: {} },
    groups: { points: {}, 'splashdown-dlq': { retries: 10_000 } },
    users: { shop: { password: 'right', allow: ['Topic:ORDERS', 'Group:points'] } },
  });
  onTestFinished(guarded.stop);
  const topology = stageOf(
    undefined,
    {},
    { endpoints: [guarded.endpoint], tls: true, caSecret: 'ca', credentialsSecret: 'user' },
  );
  const signedWith = (secretKey: string) =>
    examine(topology, {
      readSecret: async (id) => (id === 'ca' ? guarded.ca : JSON.stringify({ accessKey: 'shop', secretKey })),
    });
  expect((await signedWith('wrong'))[0]).toMatchObject({
    status: 'problem',
    detail: expect.stringContaining('refused the credentials'),
  });
  expect(faults(await signedWith('right'))).toEqual(['problem group splashdown-dlq', 'warning topic %DLQ%points']);
});
