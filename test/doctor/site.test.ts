import { expect, onTestFinished, test } from 'vitest';
import { DAY_MS } from '../../lib/core/duration.ts';
import { type EmbeddedBrokerOptions, startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';
import { examine, faults } from './examine.ts';

const CLOSED = '127.0.0.1:1';
const SOUND = { topics: { ORDERS: {} }, groups: { points: {}, 'splashdown-dlq': { retries: 10_000 } } };

const NOW = Date.UTC(2026, 0, 1);
const deployed = (at) => ({ deployTime: async () => at, clock: { now: () => NOW, sleep: async () => {} } });

async function broker(options: EmbeddedBrokerOptions): Promise<string> {
  const { endpoint, stop } = await startEmbeddedBroker(options);
  onTestFinished(stop);
  return endpoint;
}

function stageAt(endpoints: string[], consumers = [points()], stage = {}, settings = {}) {
  return topologyFor(consumers, { stage: { brokers: { main: { endpoints, ...settings } }, ...stage } }).topology;
}

test('a sound broker passes, with a line for each thing that was looked at', async () => {
  const endpoint = await broker(SOUND);
  expect((await examine(stageAt([endpoint]))).map(({ status, subject }) => `${status} ${subject}`)).toEqual([
    `ok endpoint ${endpoint}`,
    'ok topic ORDERS',
    'ok group points',
    'ok group splashdown-dlq',
  ]);
});

test('an empty broker gets every command in one run, safe for a shell', async () => {
  const consumers = [points({ group: 'a|b', ordered: true, publishes: ['POINTS'] })];
  const topology = stageAt([await broker({})], consumers, { transactionalTopics: ['PAY'] });
  expect(faults(await examine(topology))).toEqual([
    'problem topic ORDERS: mqadmin updateTopic -t ORDERS -a +message.type=NORMAL',
    'problem topic POINTS: mqadmin updateTopic -t POINTS -a +message.type=NORMAL',
    'problem topic PAY: mqadmin updateTopic -t PAY -a +message.type=TRANSACTION',
    "unchecked group a|b: mqadmin updateSubGroup -g 'a|b' -o true",
    'unchecked group splashdown-dlq: mqadmin updateSubGroup -g splashdown-dlq -r 10000',
  ]);
});

test('a topic whose route comes half a minute after a start is not said to be missing', async () => {
  const starting = await startEmbeddedBroker({ groups: SOUND.groups });
  onTestFinished(starting.stop);
  let now = 0;
  async function sleep(milliseconds: number) {
    now += milliseconds;
    if (now > 32_000) starting.create(SOUND);
  }
  expect(faults(await examine(stageAt([starting.endpoint]), { clock: { now: () => now, sleep } }))).toEqual([]);
});

test('wrong types, order and retries are each found, and a new type keeps the queues', async () => {
  const endpoint = await broker({
    topics: { ORDERS: {}, STEPS: { type: 'FIFO' }, POINTS: { type: 'TRANSACTION' }, PAY: { queues: 2 } },
    groups: { a: { retries: 2 }, b: { ordered: true }, 'splashdown-dlq': {} },
  });
  const consumers = [
    points({ group: 'a', ordered: true, publishes: ['POINTS'] }),
    points({ group: 'b', topic: 'STEPS' }),
    points({ group: 'c' }),
  ];
  expect(faults(await examine(stageAt([endpoint], consumers, { transactionalTopics: ['PAY'] })))).toEqual([
    'problem topic POINTS: mqadmin updateTopic -t POINTS -a +message.type=NORMAL -r 4 -w 4',
    'problem topic PAY: mqadmin updateTopic -t PAY -a +message.type=TRANSACTION -r 2 -w 2',
    'problem group a: mqadmin updateSubGroup -g a -o true',
    'warning group a: mqadmin updateSubGroup -g a -o true -r 16',
    'warning group b: mqadmin updateSubGroup -g b -o false',
    'warning group b',
    'problem group c: mqadmin updateSubGroup -g c',
    'problem group splashdown-dlq: mqadmin updateSubGroup -g splashdown-dlq -r 10000',
  ]);
});

test('a dead endpoint is found although the next one works', async () => {
  const checks = await examine(stageAt([CLOSED, await broker(SOUND)]));
  expect(faults(checks)).toEqual([`problem endpoint ${CLOSED}`]);
  expect(checks).toContainEqual(expect.objectContaining({ status: 'ok', subject: 'group points' }));
});

test('a route to a dead address is named', async () => {
  const [endpoint] = await examine(stageAt([await broker({ ...SOUND, advertise: CLOSED })]));
  expect(endpoint).toMatchObject({ status: 'problem', detail: expect.stringContaining(`on to ${CLOSED}`) });
});

test('a broker in a VPC that is out of reach is not checked, and nothing passes for ok', async () => {
  const checks = await examine(stageAt([CLOSED]), { inVpc: true });
  expect(checks.map(({ status }) => status)).toEqual(['unchecked', 'unchecked']);
});

test('a secret that cannot be read is not checked, and a malformed one is a problem that does not quote it', async () => {
  const topology = stageAt([CLOSED], undefined, {}, { tls: true, credentialsSecret: 'mq' });
  expect(faults(await examine(topology))[0]).toBe('unchecked secrets mq');
  const checks = await examine(topology, { readSecret: async () => 'hunter2' });
  expect(faults(checks)[0]).toBe('problem secrets mq');
  expect(JSON.stringify(checks)).not.toContain('hunter2');
});

test.each([
  ['deploy', undefined, NOW],
  ['deploy', NOW - DAY_MS, NOW - DAY_MS],
  ['earliest', NOW - DAY_MS, 0],
  ['2025-03-01T08:00:00+08:00', undefined, Date.UTC(2025, 2, 1)],
])(
  'with gRPC alone, the start %s of a group deployed at %s comes with its command',
  async (start, deployedAt, time) => {
    const endpoint = await broker({ ...SOUND, topics: { ORDERS: {}, '%DLQ%points': {} } });
    expect(faults(await examine(stageAt([endpoint], [points({ start })]), deployed(deployedAt)))).toEqual([
      'warning start of splashdown-dlq on %DLQ%points: mqadmin resetOffsetByTime -g splashdown-dlq -t %DLQ%points -s 0',
      `warning start of points on ORDERS: mqadmin resetOffsetByTime -g points -t ORDERS -s ${time}`,
    ]);
  },
);

test('no start is offered to a group that is older than what the broker keeps, or whose site has name servers', async () => {
  const endpoint = await broker({ ...SOUND, topics: { ORDERS: {}, '%DLQ%points': {} } });
  expect(faults(await examine(stageAt([endpoint]), deployed(NOW - 4 * DAY_MS)))).toEqual([]);
  const both = stageAt([endpoint], undefined, {}, { nameServers: [CLOSED] });
  expect(faults(await examine(both, deployed(undefined)))).toEqual([
    `problem name server ${CLOSED}`,
    'unchecked brokers and offsets',
  ]);
});

test('with a namespace, the commands name what the broker must have', async () => {
  const topics = { POINTS: {}, 'shop%ORDERS': {} };
  const endpoint = await broker({ topics, groups: { ...SOUND.groups, 'shop%points': {} } });
  const topology = stageAt([endpoint], [points({ publishes: ['POINTS'] })], {}, { namespace: 'shop' });
  expect(faults(await examine(topology, deployed(NOW)))).toEqual([
    'problem topic shop%POINTS: mqadmin updateTopic -t shop%POINTS -a +message.type=NORMAL',
    'problem group shop%splashdown-dlq: mqadmin updateSubGroup -g shop%splashdown-dlq -r 10000',
    `warning start of shop%points on shop%ORDERS: mqadmin resetOffsetByTime -g shop%points -t shop%ORDERS -s ${NOW}`,
  ]);
});

test("a topic that could bring a stranger to the group's retry topic is named", async () => {
  const endpoint = await broker({ ...SOUND, topics: { order_paid_v1: {}, v1: {} } });
  const checks = await examine(stageAt([endpoint], [points({ topic: 'order_paid_v1' })]));
  expect(faults(checks)).toEqual(['unchecked topic %RETRY%points_order_paid_v1: enableRetryTopicV2=true']);
  expect(checks.at(-1).detail).toContain('group points_order_paid receives v1');
});

test.each([
  [false, 'problem'],
  [true, 'unchecked'],
])('with a VPC %s, a name server that does not answer is %s, and nothing passes for ok', async (inVpc, status) => {
  const topology = stageAt(undefined, undefined, {}, { nameServers: [CLOSED] });
  expect(faults(await examine(topology, { inVpc }))).toEqual([
    `${status} name server ${CLOSED}`,
    'unchecked brokers, topics and groups',
  ]);
});
