import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { bundle, bundleService } from '../../lib/cdk/bundle.ts';
import { MAX_BODY_BYTES } from '../../lib/core/envelope.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';
import type { Comparison } from './benchmark.ts';
import { startContestant } from './bridge/contestant.ts';
import { startSink } from './bridge/sink.ts';

const MESSAGES = Number(process.env.BENCH_MESSAGES ?? 150_000);
const LARGE_MESSAGES = Math.ceil(MESSAGES / 2_500);
const LONE_MESSAGES = Math.ceil(MESSAGES / 300);
const PEAK_PER_SECOND = 15_000;
const root = fileURLToPath(new URL('../..', import.meta.url));

const named = (name: string, count: number) => Array.from({ length: count }, (_, index) => `${name}${index}`);
const GROUPS = {
  plain: ['plain'],
  bare: ['bare'],
  least: ['least'],
  one: ['one'],
  ten: named('ten', 10),
  three: named('three', 3),
  lone: ['lone'],
};

/** 1 KiB of JSON, with as many quotes to escape as an order has. */
function orderOf1KiB() {
  const items = named('sku-', 24).map((sku) => ({ sku, quantity: 2 }));
  const order = { orderId: '1790000000000000001', userId: 'u1', cents: 1250, items, note: '' };
  return JSON.stringify({ ...order, note: 'x'.repeat(1024 - JSON.stringify(order).length) });
}

async function compare(
  broker: RealBroker,
  sink: Awaited<ReturnType<typeof startSink>>,
  folder: string,
): Promise<Comparison[]> {
  const { endpoint } = broker;
  const places = { root, folder };
  async function bridge(groups: string[], topic: string, memory = 512) {
    const stages = { dev: { brokers: { main: { endpoints: [endpoint] } }, bridge: { memory } } };
    const route = { key: () => '', handle() {} };
    const files = groups.map((group) => ({
      file: group,
      consumer: consumer({ group, topic }).on('*', z.unknown(), route),
    }));
    const topology = deriveTopology(settingsSchema.parse({ name: 'bench', stages }), 'dev', files);
    return startContestant(await bundleService('bridge', topology, places), sink, memory);
  }
  async function official(loop: string, [group]: string[]) {
    const entry = `import { ${loop} } from './test/bench/bridge/official-client.ts';
      export { count } from './test/bench/bridge/official-client.ts';
      export const handler = () => ${loop}(${JSON.stringify({ endpoint, group, topic: 'SMALL' })});`;
    return startContestant(await bundle(loop, entry, places), sink);
  }

  await broker.produce('SMALL', [{ body: orderOf1KiB(), tag: 'PAID', keys: ['order-{i}'] }], {
    mode: 'batch',
    count: MESSAGES,
  });
  const plain = await (await official('plainLoop', GROUPS.plain)).measure(MESSAGES / 50);
  const bare = await (await official('bareReceive', GROUPS.bare)).measure(MESSAGES);
  const least = await (await official('bareForward', GROUPS.least)).measure(MESSAGES);
  const one = await (await bridge(GROUPS.one, 'SMALL')).measure(MESSAGES);
  const ten = await (await bridge(GROUPS.ten, 'SMALL')).measure(MESSAGES);
  const small = await (await bridge(GROUPS.three, 'SMALL', 256)).measure(MESSAGES);

  // Small ones first, so that the large ones come as a surprise. Half of those are tiny until they are inflated.
  await broker.produce('LARGE', [{ body: orderOf1KiB() }], { mode: 'batch', count: 320 });
  await broker.produce('LARGE', [{ body: Buffer.alloc(MAX_BODY_BYTES, 'a') }], { count: LARGE_MESSAGES });
  const sender = await openSender(plainConnection(endpoint), 'LARGE');
  for (let sent = 0; sent < LARGE_MESSAGES; sent++) await sender.send({ body: randomBytes(MAX_BODY_BYTES) });
  await sender.close();
  const large = await (await bridge(GROUPS.three, 'LARGE')).measure(3 * (320 + 2 * LARGE_MESSAGES));

  const delays = await loneDelays(endpoint, sink, await bridge(GROUPS.lone, 'LONE'));

  const cores = ((one.cpuMicroseconds * PEAK_PER_SECOND) / 1e6).toFixed(1);
  const against = (name: string, measured: number) => ({ against: { name, measured } });
  return [
    {
      work: 'Bridge, 1 KiB messages',
      unit: 'messages/s',
      measured: one.perSecond,
      ...against('receive, then send and ack one by one', plain.perSecond),
      target: { atLeast: 8 },
      note: 'Real broker, one group. SQS is a sink on plain HTTP that answers after 5 ms.',
    },
    {
      work: 'Bridge CPU',
      unit: 'µs a message',
      measured: one.cpuMicroseconds,
      ...against("the client's bare receive and batch ack", bare.cpuMicroseconds),
      target: { atMost: 2 },
      note: `A peak of 15,000 a second takes ${cores} cores for each group, without TLS.`,
    },
    {
      work: 'Bridge CPU',
      unit: 'µs a message',
      measured: one.cpuMicroseconds,
      ...against("the same, with the SDK's batch send of bare bodies", least.cpuMicroseconds),
    },
    {
      work: 'Bridge CPU, ten groups',
      unit: 'µs a message',
      measured: ten.cpuMicroseconds,
      ...against('one group', one.cpuMicroseconds),
      target: { atMost: 1.2 },
    },
    {
      work: 'Bridge memory, three groups, 1 KiB bodies',
      unit: 'MB',
      measured: small.peakMegabytes,
      ...against('the function', 256),
      target: { atMost: 1 },
    },
    {
      work: 'Bridge memory, three groups, 4 MiB bodies',
      unit: 'MB',
      measured: large.peakMegabytes,
      ...against('the function', 512),
      target: { atMost: 1 },
    },
    {
      work: 'A lone message, from the broker storing it to SQS, p99',
      unit: 'ms',
      measured: delays[Math.floor(delays.length * 0.99)],
      ...against("the pipeline's allowance", 20),
      target: { atMost: 1 },
      note: `The median is ${delays[delays.length >> 1]} ms. It includes the broker's own time to answer the long poll.`,
    },
  ];
}

/** Sorted, in milliseconds. The first fifth of the messages warm up, and are left out. */
async function loneDelays(endpoint: string, sink, contestant): Promise<number[]> {
  const delays: number[] = [];
  sink.onMessage = (text) => delays.push(Date.now() - JSON.parse(text).envelope.storedAt);
  const sender = await openSender(plainConnection(endpoint), 'LONE');
  for (let sent = 1; sent <= LONE_MESSAGES; sent++) {
    await sender.send({ body: Buffer.from(orderOf1KiB()) });
    await sleep(25);
    await contestant.usageAt(sent);
  }
  await Promise.all([sender.close(), contestant.stop()]);
  return delays.slice(LONE_MESSAGES / 5).sort((a, b) => a - b);
}

export default async function benchmark(): Promise<Comparison[]> {
  const groups = Object.fromEntries(
    Object.values(GROUPS)
      .flat()
      .map((group) => [group, {}]),
  );
  const broker = await startRealBroker({ topics: { SMALL: { queues: 16 }, LARGE: { queues: 16 }, LONE: {} }, groups });
  const [sink, folder] = await Promise.all([startSink(), mkdtemp(join(tmpdir(), 'splashdown-bench-'))]);
  try {
    return await compare(broker, sink, folder);
  } finally {
    sink.stop();
    await Promise.all([broker.stop(), rm(folder, { recursive: true })]);
  }
}
