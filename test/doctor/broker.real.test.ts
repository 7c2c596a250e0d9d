import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { runCommand } from '../support/cli.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';
import { examine, faults } from './examine.ts';

let broker: RealBroker;
beforeAll(async () => {
  broker = await startRealBroker({
    tls: true,
    topics: { ORDERS: {}, PAY: {} },
    groups: { points: {}, steps: {}, endless: { retries: 2 ** 31 - 1 } },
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

  for (const fix of checks.flatMap(({ fix }) => fix ?? [])) {
    const line = fix
      .replace('mqadmin', 'broker/mqadmin.sh')
      .replace('NAMESRV', `127.0.0.1:${broker.nameServerPort}`)
      .replace('CLUSTER', 'DefaultCluster');
    const { stdout } = await runCommand('sh', ['-c', line], { env: { JAVA_OPTS: '-XX:TieredStopAtLevel=1' } });
    expect(stdout).toContain('success');
  }
  // The proxy keeps what it knows of a topic or group for a while.
  await expect.poll(async () => faults(await examine(topology)), { timeout: 60_000, interval: 2_000 }).toEqual([]);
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
