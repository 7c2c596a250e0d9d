import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseJson } from '../../lib/core/parse-json.ts';
import type { Check } from '../../lib/operations/doctor/check.ts';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { queueReader } from '../../lib/rocketmq/classic/reader.ts';
import { plainClassicConnection, plainConnection } from '../../lib/rocketmq/connection.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { EVERY_MESSAGE } from '../../lib/topology/subscription.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { startProcess } from '../support/processes.ts';
import { ADMINISTRATOR, type RealBroker, type RealBrokerOptions, startRealBroker } from '../support/real-broker.ts';
import { examine, faults, runFixes } from './examine.ts';

const SOON = { timeout: 60_000, interval: 500 };
const SHOP = { accessKey: 'shopkeeper', secretKey: 'right-password' };
const allowing = (topics: string, groups: string) => ({
  [SHOP.accessKey]: {
    password: SHOP.secretKey,
    allow: [...topics.split(' ').map((name) => `Topic:${name}`), ...groups.split(' ').map((name) => `Group:${name}`)],
  },
});

let broker: RealBroker;
/** Doctor's user, where the broker has an ACL. */
let user: typeof SHOP | undefined;

function withBroker(options: RealBrokerOptions) {
  beforeAll(async () => {
    broker = await startRealBroker(options);
    user = options.users && SHOP;
  }, 600_000);
  afterAll(() => broker?.stop());
}

function doctor(consumers = [points()], { site = {}, stage = {}, as = user } = {}) {
  const main = { nameServers: broker.nameServers, credentialsSecret: as && 'user', ...site };
  const { topology } = topologyFor(consumers, { stage: { brokers: { main }, ...stage } });
  return examine(topology, { readSecret: async (id) => (id === 'ca' ? broker.ca : JSON.stringify(as)) });
}

const about = (checks: Check[], subject: RegExp) => checks.filter((each) => subject.test(each.subject));
const lines = (checks: Check[]) => checks.map(({ status, subject, detail }) => `${status} ${subject}: ${detail}`);
const source = (group: string, topic: string) => ({
  site: 'main',
  group,
  topic,
  filter: EVERY_MESSAGE,
  ordered: false,
});
const secrets = async () => ({
  credentials: user && { accessKey: ADMINISTRATOR.accessKey, accessSecret: ADMINISTRATOR.secretKey },
});

/** A new client, as the administrator. */
async function client(group = 'points', topic = 'ORDERS') {
  const cluster = openCluster({ ...plainClassicConnection(broker.nameServer), secrets });
  onTestFinished(cluster.close);
  const [{ name, master }] = await cluster.route(topic);
  const ask = async (code, fields = {}, body?) =>
    cluster.call(master, { code, fields, body: body && Buffer.from(body) });
  return { ...queueReader(cluster, source(group, topic)).at(name, master), ask };
}

function testAnyRelease() {
  test('it creates nothing, sends nothing, moves no offset, and takes no lock', async () => {
    const admin = await client();
    await admin.commit(0, 0);
    const stored = async () => {
      const [topics, groups, offsets, runtime] = await Promise.all(
        [21, 201, 43, 28].map(async (code) => parseJson((await admin.ask(code)).body.toString())),
      );
      const names = Object.keys({ ...topics.topicConfigTable, ...groups.subscriptionGroupTable }).sort();
      const ours = Object.entries(offsets.offsetTable).filter(([key]) => !key.includes('RMQ_SYS'));
      return {
        names: names.filter((name) => !name.includes('RMQ_SYS')),
        ours,
        logEnd: runtime.table.commitLogMaxOffset,
      };
    };
    // 4.8 fails to give its runtime figures until it has taken its first sample.
    const before = await vi.waitFor(stored, SOON);
    expect(before.logEnd).toMatch(/^\d+$/);
    const checks = await doctor([points({ publishes: ['POINTS', 'MISSING'] }), points({ group: 'Misspelt' })]);
    expect(lines(about(checks, /^topic POINTS/))).toEqual([expect.stringMatching(/^ok/)]);
    expect(about(checks, /^group points/)).toMatchObject([{ status: 'ok' }]);
    expect(about(checks, /^group Misspelt/).at(-1).detail).toContain('no offsets in ORDERS');
    expect(await stored()).toEqual(before);
    expect(await admin.lock([0, 1, 2, 3])).toHaveLength(4);
  });

  test('an SQL92 filter is checked', async () => {
    const checked = async (filter) => lines(about(await doctor([points({ filter })]), /^group points/));
    expect(await checked('cents > 5')).toEqual([expect.stringMatching(/^ok .* SQL92 filter is valid/)]);
    expect((await checked('cents >'))[0]).toMatch(/^problem .* refused the filter/);
  });
}

function testAcl() {
  test('a wrong password is a problem, and nothing behind it passes for ok', async () => {
    const checks = await doctor(undefined, { as: { ...SHOP, secretKey: 'wrong-password' } });
    expect(lines(about(checks, /^master broker-a/))).toEqual([expect.stringMatching(/^problem .* refused the cred/)]);
    expect(about(checks, /^(group|durability)/).map(({ status }) => status)).toEqual(['unchecked']);
  });

  test('each missing right is named', async () => {
    const consumers = [points({ topic: 'SECRET', publishes: ['SECRET'] }), points({ group: 'foreign' })];
    const refused = lines(await doctor(consumers)).filter((line) => line.includes('refused the credentials'));
    const rights = refused.flatMap(
      (line) =>
        line
          .match(/^(\w+ \w+ \S+): .* its user has (.*)\.$/)
          ?.slice(1)
          .join(': ') ?? [],
    );
    expect([...new Set(rights)]).toEqual([
      'problem topic SECRET: Pub on the topic SECRET',
      'problem group foreign: Sub on the topic ORDERS and the group foreign',
      'problem group points: Sub on the topic SECRET and the group points',
      'warning topic %DLQ%foreign: Sub on the topic %DLQ%foreign and the group splashdown-dlq',
    ]);
  });
}

describe('4.9.7 with two masters, their slaves, two name servers and an ACL', () => {
  withBroker({
    version: '4.9.7',
    masters: 2,
    slaves: true,
    nameServers: 2,
    topics: { ORDERS: {}, POINTS: {}, SECRET: {} },
    users: allowing('ORDERS POINTS MISSING %DLQ%points', 'points Misspelt splashdown-dlq'),
    settings: { brokerRole: 'SYNC_MASTER', fileReservedTime: '48' },
  });
  testAnyRelease();
  testAcl();

  test('it reads versions, roles and durability from the brokers', async () => {
    const checks = await doctor();
    expect(lines(about(checks, /^(master|slave of|durability of|replication of) broker-b/))).toEqual([
      expect.stringMatching(/^ok master broker-b: RocketMQ 4.9.7 at 127/),
      expect.stringMatching(/^ok slave of broker-b: RocketMQ 4.9.7 at 127/),
      'ok durability of broker-b: balanced, as SYNC_MASTER with 1 slave',
      'ok replication of broker-b: SYNC_MASTER: a send waits for a second copy',
    ]);
    expect(faults(checks)).toEqual(
      ['a', 'b'].flatMap((name) => [
        `warning flush of broker-${name}: flushDiskType=SYNC_FLUSH`,
        `warning retention of broker-${name}: fileReservedTime=72`,
      ]),
    );
  });

  test('a name server, a master and a slave that are down are each found, and the rest is still checked', async () => {
    for (const server of ['broker-a', 'broker-b-slave', 'name-server-1']) await broker.command(`stop ${server}`);
    const checks = await doctor();
    expect(faults(checks).filter((fault) => fault.startsWith('problem'))).toEqual([
      `problem name server ${broker.nameServer}`,
      'problem master broker-a',
      'problem replication of broker-b',
    ]);
    expect(about(checks, /^topic ORDERS/)).toMatchObject([{ status: 'ok' }]);
  });
});

describe('4.8.0', () => {
  withBroker({ version: '4.8.0', topics: { ORDERS: {}, POINTS: {} } });
  testAnyRelease();

  test('it names live Java consumers, and its commands work on 4.8', { timeout: 240_000 }, async () => {
    await broker.produce('ORDERS', [{ body: '{"orderId":"A"}', keys: ['A'] }]);
    const flags = ['--namesrv-port', `${broker.nameServerPort}`, '--topic', 'ORDERS', '--group', 'java', '--dead', 'A'];
    const java = await startProcess('broker/consume.sh', ['--version', '4.8.0', ...flags]);
    onTestFinished(() => java.kill());
    const consumers = [points({ group: 'java' })];
    const found = async (stage = {}) => about(await doctor(consumers, { stage }), /^(group|topic)/);
    await expect
      .poll(async () => faults(await found()), SOON)
      .toContain('warning topic %DLQ%java: mqadmin updateTopicPerm -t %DLQ%java -p 6');
    expect(lines(await found())).toContainEqual(
      expect.stringMatching(/^problem group java: It has live consumers: \S+@/),
    );
    expect(lines(await found({ draining: ['java'] })).join()).not.toContain('live consumers');
    await java.kill();

    await (await client()).ask(25, {}, 'autoCreateSubscriptionGroup=false');
    consumers.push(points({ group: 'a|b', ordered: true, publishes: ['NEW'] }));
    const checks = await found();
    expect(checks.flatMap(({ fix }) => fix ?? [])).toEqual(
      [
        'updateTopic -n NS -c DefaultCluster -t NEW',
        "updateSubGroup -n NS -c DefaultCluster -g 'a|b'",
        'updateSubGroup -n NS -c DefaultCluster -g splashdown-dlq -r 10000',
        'updateTopicPerm -n NS -c DefaultCluster -t %DLQ%java -p 6',
      ].map((line) => `mqadmin ${line.replace('NS', broker.nameServer)}`),
    );
    await runFixes(broker, checks);
    await expect
      .poll(async () => (await found()).filter(({ status, fix }) => fix || status === 'problem'), SOON)
      .toEqual([]);
  });

  test('with none of our topics, it still learns the release, and a namespace is part of each name', async () => {
    const checks = await doctor([points({ topic: 'NONE' })], { site: { namespace: 'shop' } });
    expect(about(checks, /^master/)[0].detail).toContain('RocketMQ 4.8.0');
    expect(faults(checks)).toContain('problem topic shop%NONE: mqadmin updateTopic -t shop%NONE');
    expect(faults(checks)).toContain('problem group shop%points: mqadmin updateSubGroup -g shop%points');
  });
});

describe('5.5.0 with an ACL', () => {
  withBroker({
    tls: true,
    topics: { ORDERS: {}, POINTS: {}, SECRET: {}, paid_v1: { queues: 1 }, v1: {} },
    groups: { points: {}, points_paid: {}, 'splashdown-dlq': { retries: 10_000 } },
    users: allowing('ORDERS POINTS MISSING paid_v1 %DLQ%points', 'points Misspelt splashdown-dlq'),
  });
  testAnyRelease();
  testAcl();
  const proxy = () => ({ ...plainConnection(broker.endpoint), secrets });

  test('it says what it may not read, and an administrator gets it all', async () => {
    const checks = await doctor([points({ publishes: ['MISSING'] })]);
    expect(about(checks, /^master/)[0].detail).toContain('RocketMQ 5.5.0');
    expect(faults(checks)).toContain('problem topic MISSING: mqadmin updateTopic -t MISSING -a +message.type=NORMAL');
    const all = await doctor(undefined, { as: ADMINISTRATOR });
    expect(faults(all)).toEqual([
      'warning flush of broker-a: flushDiskType=SYNC_FLUSH',
      'warning replication of broker-a',
    ]);
    expect(JSON.stringify(all)).not.toContain(ADMINISTRATOR.secretKey);
  });

  test('a reset of the offset is still pending afterwards', async () => {
    const reader = await client();
    await reader.ask(222, { group: 'points', topic: 'ORDERS', queueId: 0, timestamp: 0, isForce: true });
    await doctor();
    expect(await reader.pull(0, 0, { count: 1, bytes: 1, waitMs: 0 })).toMatchObject({ moved: true });
  });

  test("beside endpoints, it finds a stranger on the group's retry topic, and has no start to set", async () => {
    const site = { endpoints: [broker.endpoint], tls: true, caSecret: 'ca' };
    const checks = await doctor([points({ topic: 'paid_v1' })], { site, as: ADMINISTRATOR });
    expect(faults(about(checks, /^(topic|group|start|endpoint|name server|master)/))).toEqual([
      'warning group points',
      'warning topic %RETRY%points_paid_v1: enableRetryTopicV2=true',
    ]);
  });

  test('retries that gRPC left behind are counted, until they have been received', async () => {
    const sender = await openSender(proxy(), 'paid_v1');
    await sender.send({ body: Buffer.from('a') }).finally(sender.close);
    const receiver = await openReceiver(proxy(), source('points', 'paid_v1'));
    onTestFinished(receiver.close);
    const receive = () =>
      receiver.receive({ broker: 'broker-a', count: 1, bytes: 9, invisibleMs: 60_000, waitMs: 10_000 });
    await receiver.release((await receive())[0], 1_000);
    const left = async (as = ADMINISTRATOR) =>
      lines(about(await doctor([points({ topic: 'paid_v1' })], { as }), /%RETRY%/));
    await expect.poll(left, SOON).toEqual([expect.stringMatching(/^problem topic %RETRY%points_paid_v1: It holds 1 /)]);
    expect(await left(SHOP)).toEqual([expect.stringMatching(/^unchecked .* may not read how many retries/)]);
    await receiver.acknowledge(await receive());
    await expect.poll(left, SOON).toEqual([]);
  });
});
