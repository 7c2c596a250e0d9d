import { randomBytes } from 'node:crypto';
import { deflateSync, gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { systemClock } from '../../lib/core/clock.ts';
import { digestBytes } from '../../lib/core/digest.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { createMessageStore } from '../../lib/local/broker/message-store.ts';
import { EVERY_MESSAGE } from '../../lib/topology/subscription.ts';
import { BOMBS } from '../rocketmq/frames.ts';
import { journal, points, totalPoints } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { newMessage, startRig, textsOf } from './rig.ts';

const waitFor = (check) => vi.waitFor(check, { timeout: 90_000, interval: 20 });

/** A rig whose bridge speaks gRPC. `sites` gives each site's number of endpoints, and `serve` starts one of them. */
async function startSites(consumers, sites = { main: 1 }) {
  const ports = {};
  for (const [site, count] of Object.entries(sites))
    ports[site] = await Promise.all(Array.from({ length: count }, freePort));
  const brokers = Object.fromEntries(
    Object.keys(sites).map((site) => [site, { endpoints: ports[site].map((port) => `127.0.0.1:${port}`) }]),
  );
  const rig = await startRig(consumers, { stage: { brokers } });
  const serve = async ({ site = 'main', index = 0, ...options } = {}) => {
    const broker = await startEmbeddedBroker({ port: ports[site][index], store: rig.store, ...options });
    onTestFinished(broker.stop);
    return broker;
  };
  const errors = [];
  const bridge = () => rig.bridge({ onError: (error) => errors.push(error) });
  return { ...rig, serve, bridge, errors, emptied: () => waitFor(() => expect(rig.backlog()).toBe(0)) };
}

test('the handler gets the same bytes: 1 byte, 1 MiB, 4 MiB, binary, any Unicode, compressed among plain', async () => {
  const handled = [];
  const bytes = consumer({ group: 'bytes', topic: 'T', decode: 'bytes' }).on('*', z.instanceof(Uint8Array), {
    key: digestBytes,
    handle: (body) => void handled.push(digestBytes(body)),
  });
  const rig = await startSites([bytes]);
  const unicode = Buffer.from('\uFEFF\u0000\uFFFE\uFFFF 订单 🍵 \u2028\r\n');
  const plain = [
    Buffer.from([0]),
    randomBytes(100),
    unicode,
    Buffer.alloc(1024 * 1024, 'é'),
    randomBytes(4 * 1024 * 1024),
  ];
  const packed = [Buffer.alloc(5_000, 'zlib'), Buffer.alloc(4 * 1024 * 1024, 'gzip')];
  rig.publish(deflateSync(packed[0]), { compressed: true });
  for (const body of plain) rig.publish(body);
  rig.publish(gzipSync(packed[1]), { compressed: true });
  await rig.serve();
  rig.bridge();
  await rig.emptied();
  await rig.settle();
  expect(handled.sort()).toEqual([...plain, ...packed].map(digestBytes).sort());
});

test.each([
  'zlib of 64 MiB',
  'an LZ4 match of a gigabyte',
  'a content size in a second ZSTD frame',
  'long ZSTD matches',
])('%s becomes a ticket with its bytes, and its neighbours are handled', async (name) => {
  const rig = await startSites([points()]);
  const bomb = BOMBS[name][0]();
  rig.publish('{"orderId":"A"}');
  rig.publish(bomb, { compressed: true });
  rig.publish('{"orderId":"B"}');
  await rig.serve();
  rig.bridge();
  await rig.emptied();
  await rig.settle();
  expect(await totalPoints(rig)).toBe(20);
  const tickets = await rig.tickets();
  expect(tickets).toMatchObject([{ envelope: { damage: expect.stringContaining('inflates to more than') } }]);
  expect(bomb.equals(await rig.stores.bodies.read(tickets[0].envelope.body))).toBe(true);
});

test('the pump recovers in the same run when the broker restarts, and when the proxy forgets its client', async () => {
  const rig = await startSites([points()]);
  const first = await rig.serve();
  rig.bridge();
  rig.publish('before');
  await rig.emptied();

  await first.stop();
  await waitFor(() => expect(rig.errors.at(-1)).toMatchObject({ problem: 'unreachable' }));
  const second = await rig.serve();
  rig.publish('restarted');
  await rig.emptied();

  second.forgetClients();
  for (const body of ['a', 'b', 'c', 'd', 'forgotten']) {
    rig.publish(body);
    await rig.emptied();
  }
  expect(rig.errors.at(-1)).toMatchObject({ problem: 'failed' });
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(['a', 'b', 'before', 'c', 'd', 'forgotten', 'restarted']);
});

test('a route that names an address which cannot be reached gives an error with both', async () => {
  const rig = await startSites([points()]);
  const advertise = `127.0.0.1:${await freePort()}`;
  const { endpoint } = await rig.serve({ advertise });
  rig.bridge();
  await waitFor(() => expect(rig.errors[0]?.message).toContain(`at ${endpoint} sends its clients on to ${advertise}`));
});

test('an ordered consumer takes nothing from a group that is not orderly, until that is put right', async () => {
  const rig = await startSites([journal()]);
  rig.publish('A1', { tag: 'STEP', messageGroup: 'A' });
  const broker = await rig.serve({ groups: { journal: { ordered: false } } });
  rig.bridge();
  await waitFor(() => expect(rig.errors[0]?.message).toMatch(/mqadmin updateSubGroup .* -g journal -o true/));
  expect(rig.backlog()).toBe(1);
  broker.create({ groups: { journal: { ordered: true } } });
  await rig.emptied();
});

test('dead letters are left alone while their reader has too few retries', async () => {
  const rig = await startSites([points()]);
  await rig.serve({ topics: { '%DLQ%points': {} }, groups: { 'splashdown-dlq': { retries: 16 } } });
  rig.store.publish(newMessage('%DLQ%points', 'a', { spent: 17 }));
  rig.bridge();
  await waitFor(() => expect(rig.logs()[0]?.error.message).toMatch(/updateSubGroup .* -g splashdown-dlq -r 10000/));
  expect(rig.store.backlog('splashdown-dlq', '%DLQ%points')).toBe(1);
});

test('the bridge fails over to the next endpoint, and the next run goes back to the nearest', async () => {
  const rig = await startSites([points()], { main: 2 });
  const [nearest, other] = [await rig.serve(), await rig.serve({ index: 1 })];
  const stop = rig.bridge();
  rig.publish('nearest');
  await rig.emptied();
  await nearest.stop();
  rig.publish('other');
  await rig.emptied();
  await stop();
  const failovers = () => rig.logs().filter(({ message }) => message === 'The bridge failed over');
  expect(failovers()).toMatchObject([{ from: nearest.endpoint, to: other.endpoint }]);

  await rig.serve();
  rig.bridge();
  rig.publish('back');
  await rig.emptied();
  expect(failovers()).toHaveLength(1);
  expect(new Set(textsOf(await rig.takeQueued()))).toEqual(new Set(['nearest', 'other', 'back']));
});

test('a topic with no route yet costs no message, and the log does not say to create it', async () => {
  const rig = await startSites([points()]);
  const broker = await rig.serve({ store: createMessageStore(systemClock), groups: { points: {} } });
  rig.bridge();
  await waitFor(() => expect(rig.errors[0]).toMatchObject({ problem: 'no-topic' }));
  broker.create({ topics: { ORDERS: {} } });
  broker.store.publish(newMessage('ORDERS', 'late'));
  await waitFor(() => expect(broker.backlog('points', 'ORDERS')).toBe(0));
  expect(textsOf(await rig.takeQueued())).toEqual(['late']);
  expect(JSON.stringify(rig.logs())).not.toMatch(/create it|updateTopic/i);
});

test('copies from two sites are handled once, and metrics name the site', async () => {
  const rig = await startSites([points()], { east: 1, west: 1 });
  const west = rig.newStore();
  await rig.serve({ site: 'east' });
  await rig.serve({ site: 'west', store: west });
  rig.publish('{"orderId":"A"}');
  for (const orderId of ['A', 'B']) west.publish(newMessage('ORDERS', JSON.stringify({ orderId })));
  const stop = rig.bridge();
  await waitFor(() => expect(rig.backlog() + west.backlog('points', 'ORDERS')).toBe(0));
  await stop();
  await rig.runUntilIdle();
  expect(await totalPoints(rig)).toBe(20);
  expect([rig.metric('Bridged', 'east'), rig.metric('Bridged', 'west')]).toEqual([1, 2]);
});

test.each([
  [{ group: 'points_paid', topic: 'v1' }, {}, {}, 'refused'],
  [{ group: 'points_paid', topic: ['OTHER', 'v1'] }, { nameServers: ['127.0.0.1:1'] }, {}, 'refused'],
  [{ group: 'points_paid', topic: 'v2' }, {}, {}, 'taken'],
  [{ group: 'points_paid', topic: 'v1', ordered: true }, {}, {}, 'taken'],
  [{ group: 'points_paid', topic: 'v1' }, { namespace: 'shop' }, {}, 'taken'],
  [{ group: 'points_paid', topic: 'v1' }, { endpoints: undefined, nameServers: ['127.0.0.1:1'] }, {}, 'taken'],
  [{ group: 'points_paid', topic: 'v1' }, {}, { draining: ['points'] }, 'taken'],
])('beside points on paid_v1, %j at a site with %j and a stage with %j is %s', (other, site, stage, outcome) => {
  const brokers = { main: { endpoints: ['127.0.0.1:1'], ...site } };
  const derive = () => topologyFor([points({ topic: 'paid_v1' }), points(other)], { stage: { brokers, ...stage } });
  if (outcome === 'refused') expect(derive).toThrow("share the broker's retry topic %RETRY%points_paid_v1");
  else expect(derive().topology.groups).toHaveLength(2);
});

test.each([undefined, "region = 'east' OR region IS NULL"])(
  "with the filter %s, a stranger's retries are not bridged",
  async (filter) => {
    const rig = await startSites([points({ topic: 'paid_v1', filter })]);
    rig.publish('theirs', { properties: { ORIGIN_GROUP: 'points_paid' } });
    rig.publish('another tag', { tag: 'OTHER' });
    rig.publish('own', { properties: { ORIGIN_GROUP: 'points' } });
    await rig.serve({ topics: { v1: {} } });
    rig.bridge();
    await rig.emptied();
    expect(textsOf(await rig.takeQueued())).toEqual(['own']);
  },
);

test.each([
  ['old, and not the first', 1, 3_600_000, 1],
  ['new', 1, 0, 0],
  ['the first', 0, 3_600_000, 0],
])('a first dead letter that is %s decides whether the log warns of a skipped start', async (_, offset, age, count) => {
  const rig = await startSites([points()]);
  const [group, topic] = ['splashdown-dlq', '%DLQ%points'];
  await rig.serve({ topics: { [topic]: { queues: 1 } } });
  for (const body of ['a', 'b', 'c']) rig.store.publish(newMessage(topic, body));
  const poll = { group, topic, filter: EVERY_MESSAGE, count: offset, invisibleMs: 1, waitMs: 0 };
  for (const { handle } of await rig.store.receive(poll)) rig.store.acknowledge(group, topic, handle);
  rig.clock.advanceTo(rig.clock.now() + age);
  rig.bridge();
  await waitFor(() => expect(rig.store.backlog(group, topic)).toBe(0));
  const fix = `mqadmin resetOffsetByTime -n NAMESRV -g ${group} -t ${topic} -s 0`;
  expect(rig.logs().filter((line) => line.fix)).toMatchObject(Array(count).fill({ fix, atMost: 1 }));
});
