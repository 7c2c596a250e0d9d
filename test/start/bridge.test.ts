import { expect, test } from 'vitest';
import { planPumps } from '../../lib/lambda/bridge/pump-plan.ts';
import { startBeforeReceiving } from '../../lib/lambda/bridge/start/start-before-receiving.ts';
import { startTimes } from '../../lib/lambda/bridge/start/start-time.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import type { Receiver } from '../../lib/rocketmq/delivery.ts';
import { hasBegun, storeDeployTime } from '../../lib/store/start-times.ts';
import { openStateTable } from '../../lib/store/state-table.ts';
import { createMemoryMaster, memoryReaders } from '../bridge/memory-master.ts';
import { newMessage, startRig, textsOf } from '../bridge/rig.ts';
import { latch, points } from '../support/groups.ts';
import { START } from '../support/harness.ts';

const CLASSIC = { brokers: { main: { nameServers: ['127.0.0.1:1'] } } };
const READING = { group: 'points', site: 'main', topic: 'ORDERS' };
const DEPLOYED = START - 1_000;
const NO_DYNAMODB = [{ service: 'dynamodb' }, { name: 'Unreachable', status: 400, message: 'no way' }] as const;

/** Two masters with two queues each. A queue has two messages from before the deploy, and one from after it. */
async function startMasters(options = {}, stage = {}) {
  const rig = await startRig([points(options)], { stage });
  const masters = ['a', 'b'].map((name) => createMemoryMaster(name, rig.clock));
  const fill = (master, topic, queue) => {
    for (const [at, body] of ['older', 'old', 'new'].entries())
      master.store(topic, queue, { ...newMessage(topic, body), storedAt: DEPLOYED - 2 + at });
  };
  for (const master of masters) {
    master.create('ORDERS', 2);
    for (const queue of [0, 1]) fill(master, 'ORDERS', queue);
  }
  return { ...rig, masters, fill };
}

/** For the classic pumps, whose local table starts with "earliest". */
async function startClassic(options = {}) {
  const rig = await startMasters(options, CLASSIC);
  const { table } = rig.stores;
  return {
    ...rig,
    forgetTime: () => table.write([table.delete({ pk: '@bridge#start#points', sk: 'main#ORDERS' })]),
    pump: () => rig.bridge({ sources: { readerFor: memoryReaders(rig.masters, 'run') } }),
    drained: (topic = 'ORDERS') => rig.until(() => rig.masters.every((at) => at.backlog('points', topic) === 0), 100),
    logged: (text) => rig.until(() => JSON.stringify(rig.logs()).includes(text), 100),
  };
}

test('a local run starts at the earliest message', async () => {
  const rig = await startClassic();
  rig.pump();
  await rig.drained();
  expect(await rig.takeQueued()).toHaveLength(12);
});

test("a classic group waits while the deploy's time is missing or unreadable, and then starts there", async () => {
  const rig = await startClassic();
  await rig.forgetTime();
  rig.masters[0].create('%RETRY%points', 1);
  rig.fill(rig.masters[0], '%RETRY%points', 0);
  const outage = rig.faults.fail(...NO_DYNAMODB);
  rig.pump();
  await rig.logged("cannot be read (no way). Check that the bridge's network has a way to DynamoDB.");
  await rig.drained('%RETRY%points');
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(['new', 'old', 'older']);

  outage.clear();
  await rig.logged('set start in functions/consumers/points.ts');
  expect(rig.masters[1].offsets.size).toBe(0);
  await storeDeployTime(rig.stores.table, READING, DEPLOYED);
  await rig.drained();
  expect(textsOf(await rig.takeQueued())).toEqual(Array(4).fill('new'));
});

test.each([
  ['earliest', 12],
  [new Date(DEPLOYED - 1), 8],
])('start: %j needs no DynamoDB', async (start, count) => {
  const rig = await startClassic({ start });
  rig.faults.fail(...NO_DYNAMODB);
  rig.pump();
  await rig.drained();
  expect(await rig.takeQueued()).toHaveLength(count);
});

/** For a site with both protocols. A receive gives the offsets that its broker had for the group just then. */
async function startBoth() {
  const rig = await startMasters();
  const { table } = rig.stores;
  await storeDeployTime(table, READING, DEPLOYED);
  const [{ source }] = planPumps(rig.topology);
  const bridgeTable = async () => openStateTable(rig.platform);
  let runs = 0;
  const offsetsAt = (broker) => {
    const { offsets, topics } = rig.masters.find(({ name }) => name === broker);
    return topics.get('ORDERS').map((_, queue) => offsets.get(`points ORDERS ${queue}`));
  };
  function open(through = undefined) {
    const readerFor = memoryReaders(rig.masters, `run ${runs++}`, through);
    const receiver = startBeforeReceiving({ receive: async ({ broker }) => offsetsAt(broker) } as unknown as Receiver, {
      source,
      reader: readerFor(source),
      onlooker: readerFor({ ...source, group: 'onlooker' }),
      startTime: () => startTimes(rig.topology, bridgeTable)(source),
      table: bridgeTable,
      clock: rig.clock,
      log: rig.stores.log,
    });
    return (broker) => receiver.receive({ broker } as never);
  }
  return { ...rig, open, offsetsAt, begun: (broker) => rig.until(() => hasBegun(table, READING, broker)) };
}

const noNameServer = (what, effect) =>
  what === 'route' ? Promise.reject(new BrokerError('unreachable', 'No name server.')) : effect();

test('a gRPC group has its start in every queue before it receives, and a committed offset wins', async () => {
  const rig = await startBoth();
  rig.masters[0].offsets.set('points ORDERS 1', 0);
  const receive = rig.open();
  expect([await receive('a'), await receive('b')]).toEqual([
    [2, 0],
    [2, 2],
  ]);

  rig.masters[0].offsets.set('points ORDERS 0', 3);
  rig.masters[0].create('ORDERS', 3);
  rig.fill(rig.masters[0], 'ORDERS', 2);
  expect(await rig.open()('a')).toEqual([3, 0, 2]);
  expect(rig.masters.map(({ locks }) => locks.size)).toEqual([0, 0]);
});

test('without a name server, a group goes on at the brokers where it has begun, and waits at the others', async () => {
  const rig = await startBoth();
  rig.masters[1].down = true;
  const first = rig.open();
  await expect(first('b')).rejects.toThrow('The name servers list no readable master of b.');
  await first('a');
  await rig.begun('a');

  rig.masters[1].down = false;
  const second = rig.open(noNameServer);
  expect(await second('a')).toEqual([2, 2]);
  await expect(second('b')).rejects.toThrow(
    'The group points waits until its start in ORDERS on b is set, so that it skips nothing. No name server.',
  );
  expect(await first('b')).toEqual([2, 2]);
});

test('without DynamoDB, a gRPC group that has its offsets goes on, and one that has none waits', async () => {
  const rig = await startBoth();
  for (const queue of [0, 1]) rig.masters[0].offsets.set(`points ORDERS ${queue}`, 1);
  rig.faults.fail(...NO_DYNAMODB);
  expect(await rig.open()('a')).toEqual([1, 1]);
  await expect(rig.open()('b')).rejects.toThrow('has a way to DynamoDB');
  await expect(rig.open(noNameServer)('b')).rejects.toThrow('waits until its start');
  expect(rig.offsetsAt('b')).toEqual([undefined, undefined]);
});

test.each(['lock', 'peek', 'commit'])(
  'a run that is slow at its %s does not undo what another has received',
  async (slowAt) => {
    const rig = await startBoth();
    const [reached, goOn] = [latch(), latch()];
    const slow = rig.open(async (what, effect) => {
      if (what === slowAt) await Promise.all([reached.open(), goOn.opened]);
      return effect();
    })('a');
    await reached.opened;
    let received = false;
    const fast = rig
      .open()('a')
      .then(() => {
        for (const queue of [0, 1]) rig.masters[0].offsets.set(`points ORDERS ${queue}`, 3);
        received = true;
      });
    for (let step = 0; step < 10; step++) await rig.step(250);
    goOn.open();
    await rig.until(() => received);
    await Promise.all([slow, fast]);
    expect(rig.offsetsAt('a')).toEqual([3, 3]);
  },
);

test('an offset that a receive sets during the search is kept', async () => {
  const rig = await startBoth();
  const receive = rig.open((what, effect) => {
    if (what === 'peek') rig.masters[0].offsets.set('points ORDERS 0', 1);
    return effect();
  });
  expect(await receive('a')).toEqual([1, 2]);
});

test("a crashed run's lock delays the start until it runs out", async () => {
  const rig = await startBoth();
  rig.masters[0].locks.set('points ORDERS 1', { client: 'crashed', until: START + 60_000 });
  const receive = rig.open();
  let failure: Error;
  receive('a').catch((error) => {
    failure = error;
  });
  await rig.until(() => failure, 250);
  expect(failure.message).toMatch(/^Another client has locked the queues 1, which have no offset yet/);
  await rig.step(60_000);
  expect(await receive('a')).toEqual([2, 2]);
});
