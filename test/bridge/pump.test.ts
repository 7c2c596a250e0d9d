import { once } from 'node:events';
import { expect, test } from 'vitest';
import { createBridgeHandler } from '../../lib/lambda/bridge/handler.ts';
import { planPumps } from '../../lib/lambda/bridge/pump-plan.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { latch, points, totalPoints } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { memoryReceivers } from './memory-receiver.ts';
import { bodyOf, DENIED, newMessage, numbered, SEND, startRig, textsOf } from './rig.ts';

/** Receivers that note each receive, and how many bodies' bytes are held unacknowledged. */
function watched(open) {
  const seen = { receives: [], heldBytes: 0, mostBytes: 0 };
  const bytesOf = (deliveries) => deliveries.reduce((sum, { message }) => sum + message.body.length, 0);
  const openReceiver = async (source) => {
    const receiver = await open(source);
    return {
      ...receiver,
      async receive(request) {
        const deliveries = await receiver.receive(request);
        seen.receives.push(deliveries);
        seen.heldBytes += bytesOf(deliveries);
        seen.mostBytes = Math.max(seen.mostBytes, seen.heldBytes);
        return deliveries;
      },
      acknowledge(deliveries) {
        seen.heldBytes -= bytesOf(deliveries);
        return receiver.acknowledge(deliveries);
      },
    };
  };
  return { seen, openReceiver };
}

test('every subscribed message reaches SQS once, in full batches, and is acknowledged', async () => {
  const rig = await startRig([points()]);
  for (const body of numbered(321)) rig.publish(body);
  rig.publish('other', { tag: 'CREATED' });
  const calls = rig.faults.waitBefore(SEND, () => {});
  const stop = rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  await stop();
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(numbered(321).sort());
  expect(calls.hits()).toBeLessThanOrEqual(42);
  expect([rig.metric('Bridged'), rig.metric('BridgeFailures')]).toEqual([321, 0]);
});

test('a call holds no more than 256 KiB', async () => {
  const rig = await startRig([points()]);
  for (const body of numbered(12, 'x'.repeat(100_000))) rig.publish(body);
  const sizes = [];
  rig.faults.waitBefore(SEND, ({ input }) =>
    sizes.push(input.Entries.map((entry) => entry.MessageBody).join('').length),
  );
  rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  expect(await rig.takeQueued()).toHaveLength(12);
  expect(Math.max(...sizes)).toBeGreaterThan(200_000);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(256 * 1024);
});

test('an entry that SQS rejects stays unacknowledged, and its neighbours go on', async () => {
  const rig = await startRig([points()]);
  for (const body of numbered(20)) rig.publish(body);
  const rejecting = rig.faults.rejectEntries(SEND, (entry) => bodyOf(entry) === '7');
  rig.bridge();
  await rig.until(() => rejecting.hits() > 6 && rig.backlog() <= 1);
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(numbered(20).toSpliced(7, 1).sort());
  expect(rig.backlog()).toBe(1);

  rejecting.clear();
  await rig.until(() => rig.backlog() === 0);
  expect(textsOf(await rig.takeQueued())).toEqual(['7']);
});

test('a large body is not announced in SQS until S3 holds it', async () => {
  const rig = await startRig([points()]);
  rig.publish(JSON.stringify({ orderId: 'A', note: 'x'.repeat(300_000) }));
  const outage = rig.faults.fail({ service: 's3' }, DENIED);
  rig.bridge();
  await rig.until(() => outage.hits() > 4);
  expect([await rig.takeQueued(), rig.backlog()]).toEqual([[], 1]);

  outage.clear();
  await rig.until(() => rig.backlog() === 0);
  await rig.settle();
  expect(await totalPoints(rig)).toBe(10);
});

test.each([
  ['all of SQS', { service: 'sqs' }],
  ['only sending', SEND],
])('when %s is down for an hour, through new runs too, nothing reaches the DLQ of the broker', async (_, match) => {
  const rig = await startRig([points()]);
  for (const body of numbered(3)) rig.publish(body);
  const outage = rig.faults.fail(match, DENIED);
  const { seen, openReceiver } = watched(memoryReceivers({ a: rig.store }));
  for (let run = 0; run < 30; run++) {
    const stop = rig.bridge({ sources: { openReceiver } });
    const end = rig.clock.now() + 120_000;
    await rig.until(() => rig.clock.now() >= end, 2_000);
    await stop();
  }
  if (match !== SEND) expect(seen.receives).toEqual([]);
  expect(rig.metric('BridgeFailures')).toBeGreaterThan(29);

  outage.clear();
  rig.bridge();
  await rig.until(() => rig.backlog() === 0, 2_000);
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(numbered(3));
  expect(() => rig.store.topic('%DLQ%points')).toThrow('not found');
});

test('a pump that is running stops receiving when SQS fails', async () => {
  const rig = await startRig([points()]);
  const { seen, openReceiver } = watched(memoryReceivers({ a: rig.store }));
  rig.bridge({ sources: { openReceiver } });
  rig.publish('first');
  await rig.until(() => rig.backlog() === 0);

  const outage = rig.faults.fail({ service: 'sqs' }, DENIED);
  for (const body of numbered(1_000)) rig.publish(body);
  const end = rig.clock.now() + 600_000;
  await rig.until(() => rig.clock.now() >= end, 2_000);
  expect(seen.receives.flat().length).toBeLessThanOrEqual(1 + 4 * 32);

  outage.clear();
  await rig.until(() => rig.backlog() === 0, 100);
  expect(new Set(textsOf(await rig.takeQueued())).size).toBe(1_001);
});

test('a backlog of large bodies stays at the broker, and does not hold up small ones', async () => {
  const groups = ['a', 'b', 'c'].map((group) => points({ group }));
  const rig = await startRig([...groups, points({ group: 'small', topic: 'SMALL' })], {
    stage: { bridge: { memory: 256 } },
  });
  const body = Buffer.alloc(4 * 1024 * 1024);
  for (let count = 0; count < 8; count++) rig.store.publish({ ...newMessage('ORDERS', ''), body });
  const gate = latch();
  const stalled = rig.faults.add({ service: 's3' }, async () => {
    if (stalled.hits() > 3) await gate.opened;
    return { status: 200, headers: {}, body: Buffer.alloc(0) };
  });
  const { seen, openReceiver } = watched(memoryReceivers({ a: rig.store }));
  rig.bridge({ sources: { openReceiver } });
  await rig.until(() => stalled.hits() >= 7, 0);
  for (const text of numbered(50)) rig.store.publish(newMessage('SMALL', text));
  await rig.until(() => rig.store.backlog('small', 'SMALL') === 0, 0);

  gate.open();
  await rig.until(() => ['a', 'b', 'c'].every((group) => rig.store.backlog(group, 'ORDERS') === 0), 0);
  expect(Math.floor(seen.mostBytes / 1024 / 1024)).toBe(16);
});

test('a broker that is idle or down does not stall another of the same cluster', async () => {
  const rig = await startRig([points()], { stage: { bridge: { receives: 1 } } });
  const idle = { ...rig.newStore(), receive: ({ signal }) => once(signal, 'abort').then(() => []) };
  const down = { ...rig.newStore(), receive: () => Promise.reject(new BrokerError('unreachable', 'down')) };
  for (const body of numbered(200)) rig.publish(body);
  rig.bridge({ sources: { openReceiver: memoryReceivers({ idle, down, busy: rig.store }) } });
  await rig.until(() => rig.backlog() === 0);
  expect(await rig.takeQueued()).toHaveLength(200);
});

test("the broker's dead letters become tickets under their own topic", async () => {
  const rig = await startRig([points()]);
  rig.store.create({ groups: { points: { retries: 0 } } });
  rig.publish('{"orderId":"A"}');
  const filter = { type: 'tag', expression: '*' };
  await rig.store.receive({ group: 'points', topic: 'ORDERS', filter, count: 1, invisibleMs: 10_000, waitMs: 0 });
  rig.bridge();
  await rig.until(() => rig.backlog() === 0, 1_000);
  await rig.until(() => rig.store.backlog('splashdown-dlq', '%DLQ%points') === 0, 1_000);
  await rig.settle();
  expect(await rig.tickets()).toMatchObject([
    { failure: { reason: 'broker' }, envelope: { topic: 'ORDERS', tag: 'PAID' } },
  ]);
});

test('a run receives for at least 130 s, beats while idle, and ends before its timeout', async () => {
  const rig = await startRig([points()]);
  const { timeout } = rig.topology.bridge;
  const start = rig.clock.now();
  const handler = createBridgeHandler(rig.topology, rig.platform, {
    sources: { openReceiver: memoryReceivers({ a: rig.store }) },
  });
  let endedAt = 0;
  void handler({ shard: 0 }, { getRemainingTimeInMillis: () => timeout * 1_000 }).then(() => {
    endedAt = rig.clock.now();
  });
  await rig.until(() => rig.clock.now() - start >= 130_000, 1_000);
  rig.publish('late');
  await rig.until(() => endedAt, 1_000);

  expect(textsOf(await rig.takeQueued())).toEqual(['late']);
  expect(endedAt - start).toBeLessThan((timeout - 15) * 1_000);
  const beats = [
    start,
    ...rig.metrics.filter((line) => line.BridgeHeartbeat).map((line) => line._aws.Timestamp),
    endedAt,
  ];
  expect(Math.max(...beats.slice(1).map((at, index) => at - beats[index]))).toBeLessThan(30_000);
});

test('shards divide the subscriptions, and a draining group has no pump', () => {
  const brokers = { east: { endpoints: ['127.0.0.1:1'] }, west: { endpoints: ['127.0.0.1:1'] } };
  const consumers = [
    points({ group: 'a', topic: ['X', 'Y'], brokers: ['east'] }),
    points({ group: 'b' }),
    points({ group: 'c' }),
  ];
  const { topology } = topologyFor(consumers, { stage: { brokers, bridge: { shards: 2 }, draining: ['c'] } });
  const names = (shard) =>
    planPumps(topology, shard).map(({ group, source }) => `${group.group} ${source.site} ${source.topic}`);
  expect(names(0)).toEqual(['a east X', 'a east %DLQ%a', 'b east ORDERS', 'b east %DLQ%b']);
  expect(names(1)).toEqual(['a east Y', 'b west ORDERS', 'b west %DLQ%b']);
});
