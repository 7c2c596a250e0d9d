import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { bundle } from '../../lib/cdk/bundle.ts';
import { systemClock } from '../../lib/core/clock.ts';
import { createBridgeHandler } from '../../lib/lambda/bridge/handler.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import { type Pipeline, startPipeline } from '../../lib/local/pipeline.ts';
import { readState, readTables } from '../../lib/local/pipeline-contents.ts';
import { outboxItems } from '../outbox/outbox-rig.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';

const PATIENCE = { timeout: 120_000, interval: 300 };
const stopping = new AbortController();
const outcomes: string[] = [];
let broker: RealBroker;
let pipeline: Pipeline;
let folder: string;
const running: Promise<unknown>[] = [];

async function keepBridging(topology) {
  const bridge = createBridgeHandler(topology, pipeline.platformFor('bridge'), { signal: stopping.signal });
  while (!stopping.signal.aborted) await bridge({ shard: 0 }, { getRemainingTimeInMillis: () => 170_000 });
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'splashdown-publisher-'));
  const entry = `import ${JSON.stringify(fileURLToPath(new URL('dying-publisher.ts', import.meta.url)))};`;
  await bundle('The publisher', entry, { root: process.cwd(), folder });
  const topics = { ORDERS: {}, ORDERS_FIFO: { type: 'FIFO' }, ORDERS_TX: { type: 'TRANSACTION' } } as const;
  broker = await startRealBroker({ topics, groups: { points: {} }, settings: { transactionCheckMax: '1000' } });
  const { files, topology } = topologyFor([points({ topic: Object.keys(topics) })], {
    stage: { brokers: { main: { endpoints: [broker.endpoint] } }, transactionalTopics: ['ORDERS_TX'] },
  });
  pipeline = await startPipeline({
    topology,
    consumers: files,
    clock: systemClock,
    write() {},
    observe: ({ outcome }) => outcomes.push(outcome),
  });
  // No relay runs but those that the test starts.
  pipeline.embedded.lambda.define(topology.relay.name, { timeout: 1, create: () => async () => {} });
  // This bridge answers no check-back, or it would roll back a publisher that is only slow.
  running.push(keepBridging({ ...topology, transactionalTopics: [] }), pipeline.embedded.lambda.run(stopping.signal));
});

afterAll(async () => {
  stopping.abort();
  await Promise.all(running);
  await Promise.all([pipeline?.stop(), broker?.stop(), rm(folder, { recursive: true, force: true })]);
});

/** Runs a publisher for each step, to be killed there, and a last one that lives. */
async function killAtEachStep(name: string, way: string, endpoint = broker.endpoint) {
  const { topology, platform } = pipeline.stage;
  const shared = { way, topology, resources: platform.resources, endpoint: pipeline.embedded.endpoint };
  const runs: { orderId: string; steps: string[] }[] = [];
  for (let dieAt = 0; ; dieAt++) {
    const orderId = `${name}-${dieAt}`;
    const job = { ...shared, orderId, dieAt, broker: { ...topology.brokers.main, endpoints: [endpoint] } };
    const child = spawn(process.execPath, [join(folder, 'index.mjs'), JSON.stringify(job)]);
    const [output, errors, [code, signal]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'exit'),
    ]);
    runs.push({ orderId, steps: output.trim().split('\n') });
    if (signal === 'SIGKILL') continue;
    expect(code, errors).toBe(0);
    return runs;
  }
}

const around = (...calls: string[]) => calls.flatMap((call) => [`before ${call}`, `after ${call}`]);
const items = () => outboxItems(pipeline.stage.stores.table);
const past = (runs, step: string) =>
  runs
    .filter(({ steps }) => steps.includes(step))
    .map(({ orderId }) => orderId)
    .sort();

/** A scheduled run at a time when every lease and standby has run out. */
async function relayLater() {
  const clock = { ...systemClock, now: () => Date.now() + 16 * 60_000 };
  await createRelayHandler(pipeline.stage.topology, { ...pipeline.platformFor('relay'), clock })({});
  expect((await items()).filter(({ sk }) => sk !== 'outcome')).toEqual([]);
}

async function stored(name: string) {
  const { orders, accounts } = await readTables(pipeline.stage);
  const named = (id) => id.startsWith(`${name}-`);
  return {
    orders: orders
      .map(({ orderId }) => orderId)
      .filter(named)
      .sort(),
    points: Object.fromEntries(
      accounts.filter(({ userId }) => named(userId)).map(({ userId, points }) => [userId, points]),
    ),
  };
}

/** Waits until the consumer has seen this many copies since `from`, and has booked each of these orders once. */
async function expectDelivered(name: string, orderIds: string[], from: number, copies: number) {
  const once = Object.fromEntries(orderIds.map((orderId) => [orderId, 10]));
  await vi.waitFor(async () => {
    const seen = outcomes.slice(from).filter((outcome) => outcome === 'handled' || outcome === 'duplicate');
    expect(seen.length).toBeGreaterThanOrEqual(copies);
    expect((await stored(name)).points).toEqual(once);
  }, PATIENCE);
  expect((await readState(pipeline.stage)).held).toEqual([]);
}

test('send: a message is delivered exactly when the broker took it', async () => {
  const from = outcomes.length;
  const runs = await killAtEachStep('send', 'send');
  expect(runs.at(-1).steps).toEqual(around('sendMessage'));
  await expectDelivered('send', past(runs, 'after sendMessage'), from, 2);
});

test('send without a broker: a message is delivered exactly when the outbox took it', async () => {
  const from = outcomes.length;
  const runs = await killAtEachStep('fallback', 'send', '127.0.0.1:1');
  expect(runs.at(-1).steps).toEqual(around('PutItem'));
  await relayLater();
  await expectDelivered('fallback', past(runs, 'after PutItem'), from, 2);
});

test('outbox: an order exists if and only if its message is delivered, wherever the producer or the relay dies', async () => {
  const from = outcomes.length;
  const runs = await killAtEachStep('outbox', 'outbox');
  expect(runs.at(-1).steps).toEqual(
    around('TransactWriteItems', 'PutItem', 'sendMessage', 'PutItem', 'TransactWriteItems'),
  );
  await relayLater();
  const { orders } = await stored('outbox');
  expect(orders).toEqual(past(runs, 'after TransactWriteItems'));
  // Four relays died between the send and the row's removal, two of them while they noted that the broker works.
  await expectDelivered('outbox', orders, from, orders.length + 4);
});

test('transaction: an order exists if and only if its message is delivered, by the bridge’s answers alone', async () => {
  const from = outcomes.length;
  const runs = await killAtEachStep('transaction', 'transaction');
  expect(runs.at(-1).steps).toEqual(around('sendMessage', 'TransactWriteItems', 'endTransaction', 'DeleteItem'));
  const { orders } = await stored('transaction');
  expect(orders).toEqual(past(runs, 'after TransactWriteItems'));
  running.push(keepBridging(pipeline.stage.topology));
  await vi.waitFor(async () => {
    // Two died between the half message and the local transaction, and two between the commit and its cleanup.
    expect((await items()).filter(({ outcome }) => outcome === 'rolled-back')).toHaveLength(2);
    expect((await items()).filter(({ sk }) => sk === 'row')).toHaveLength(2);
  }, PATIENCE);
  await expectDelivered('transaction', orders, from, orders.length);

  await relayLater();
  await expectDelivered('transaction', orders, from, orders.length + 2);
});
