import { expect, test } from 'vitest';
import * as z from 'zod';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../lib/core/duration.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { isIdle, runUntilIdle } from '../../lib/local/pipeline-run.ts';
import { createOperations } from '../../lib/operations/operations.ts';
import { producerOn } from '../../lib/producer/producer.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { points } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';
import { startOutbox } from './outbox-rig.ts';

const YEAR = 366 * DAY_MS;
const publishing = (then) => points({ publishes: ['EVENTS'] }, then);

/** Also notes how long after the start the broker took each body. */
async function startTimed(...consumers) {
  const rig = await startOutbox(consumers.length > 0 ? consumers : undefined);
  const sentAt: Record<string, number> = {};
  rig.broker.onSend = (body) => {
    sentAt[body.slice(0, 20).trim()] = rig.clock.now() - START;
  };
  /** Lets time pass with the stream and the timer, but with no scheduled run. */
  async function skipTo(time: number) {
    for (await rig.settle(); rig.clock.now() < START + time; await rig.settle())
      rig.clock.advanceTo(Math.min(rig.embedded.lambda.nextDeliveryAt() ?? Infinity, START + time));
  }
  const age = () => rig.metrics.findLast((line) => 'OutboxAge' in line).OutboxAge;
  return { ...rig, sentAt, skipTo, age };
}
const after = (body: string, delay: number) => ({ body, deliverAt: START + delay });

test('each is sent within two seconds of its time and never early, though scheduled runs start two minutes apart', async () => {
  const rig = await startTimed();
  const delays = [1, 1_500, 59_999, 179_000, 180_001, 239_001, 240_000, 300_300, 300_900, 359_500, 601_234];
  for (const delay of delays) await rig.commit([after(`${delay}`, delay)]);
  for (let start = 119_000; start < 12 * MINUTE_MS; start += 2 * MINUTE_MS) {
    await rig.skipTo(start);
    await rig.relay();
  }
  expect(rig.broker.held).toHaveLength(delays.length);
  expect(delays.filter((delay) => !(rig.sentAt[delay] >= delay && rig.sentAt[delay] < delay + 2 * SECOND_MS))).toEqual(
    [],
  );
  expect(await rig.items()).toEqual([]);
});

test('for a year it is neither read nor written nor stuck, and then a handler sees its time and no delay', async () => {
  const seen = [];
  const reminders = consumer({ group: 'reminders', topic: 'EVENTS' }).on('DUE', z.object({ note: z.string() }), {
    key: () => 'one',
    handle: ({ note }, { message, now }) => void seen.push([note.length, message.deliverAt, now()]),
  });
  const body = { note: 'x'.repeat(300_000) };
  const rig = await startHarness([
    publishing((_, { tx }) => tx.publish({ topic: 'EVENTS', tag: 'DUE', body, deliverAt: START + YEAR })),
    reminders,
  ]);
  await rig.send('PAID', { orderId: 'A1' });
  await rig.settle();

  const touches = rig.faults.waitAfter({ when: (input) => JSON.stringify(input ?? '').includes('timed-') }, () => {});
  for (const day of [0, 2, 40, 365]) {
    rig.clock.advanceTo(START + day * DAY_MS);
    await rig.runFor('2m');
  }
  expect([touches.hits(), rig.published, await isIdle(rig.pipeline)]).toEqual([0, [], true]);
  expect(new Set(rig.metrics.flatMap(({ OutboxAge }) => OutboxAge ?? []))).toEqual(new Set([0]));

  await rig.runUntilIdle();
  expect(seen).toEqual([[300_000, START + YEAR, expect.toSatisfy((now) => now - START - YEAR <= 5 * SECOND_MS)]]);
  expect(Math.max(...rig.metrics.flatMap(({ Delay }) => Delay ?? []))).toBeLessThanOrEqual(5 * SECOND_MS);
});

test('a handler sees the time of a message that went over gRPC to a topic that takes none', async () => {
  const seen = [];
  const rig = await startHarness([
    points({}, (_, { message }) => void seen.push([message.deliverAt, message.properties])),
  ]);
  await rig.send('PAID', { orderId: 'A1' }, { properties: { splashdownDeliverAt: `${START}`, own: 'x' } });
  await rig.settle();
  expect(seen).toEqual([[START, { own: 'x' }]]);
});

test('a commit with 97 writes can publish 100 messages, of which each timed one gets a row and holds up no other', async () => {
  const rig = await startTimed(
    publishing((_, { tx, tables }) => {
      for (let n = 1; n < 97; n++) tx.put({ TableName: tables.accounts, Item: { userId: `other${n}` } });
      for (let n = 99; n > 0; n--) tx.publish({ topic: 'EVENTS', ...after(`${n}`, 10 * MINUTE_MS + n * 100) });
      tx.publish({ topic: 'EVENTS', body: 'now' });
    }),
  );
  await rig.send('PAID', { orderId: 'A1' });
  await rig.skipTo(MINUTE_MS);
  expect(rig.broker.held).toEqual(['now']);
  expect(new Set((await rig.items()).map(({ deliverAt }) => deliverAt)).size).toBe(99);
  await rig.runUntilIdle();
  expect([rig.broker.held.length, new Set(rig.broker.held).size, await rig.items()]).toEqual([100, 100, []]);
});

test('a relay that fails while it gives out the rows loses and doubles nothing, large bodies included', async () => {
  const rig = await startTimed();
  const isSecond = (input) => input.Item?.deliverAt?.N === `${START + 2 * DAY_MS}`;
  const fault = rig.faults.fail({ when: isSecond, times: 1 }, { name: 'AccessDeniedException', status: 400 });
  await rig.commit([after('large'.padEnd(200_000), 3 * DAY_MS), after('small', 2 * DAY_MS), after('first', DAY_MS)]);
  await rig.runUntilIdle();
  expect([fault.hits(), rig.broker.held.length]).toEqual([1, 3]);
  expect(rig.sentAt).toEqual({ first: DAY_MS, small: 2 * DAY_MS, large: 3 * DAY_MS });
});

test('one that is refused becomes a ticket, which holds up no other and can be replayed', async () => {
  const rig = await startTimed();
  rig.broker.onSend = (body) => body === 'bad' && Promise.reject(new BrokerError('refused', 'It is bad.'));
  await rig.commit([after('bad', 40 * DAY_MS), after('good', 40 * DAY_MS)]);
  await rig.runUntilIdle();
  const [{ group, id }] = await rig.tickets();
  expect([rig.broker.held, await rig.items()]).toEqual([['good'], []]);

  rig.broker.onSend = () => {};
  const operations = createOperations(rig.stage);
  const replay = await operations.createReplay({ selection: { tickets: [{ group, id }] } });
  await operations.runReplay(replay.id, { waitSeconds: 0 });
  await rig.runUntilIdle();
  expect([rig.broker.held, await rig.tickets()]).toEqual([['good', 'bad'], []]);
  expect(rig.published.at(-1).deliverAt).toBe(START + 40 * DAY_MS);
});

test('in an outage its age counts from its time, and a scheduled run sends it without the timer', async () => {
  const rig = await startTimed();
  rig.faults.fail({ service: 'sqs' }, { name: 'AccessDenied', status: 400 });
  rig.broker.onSend = () => Promise.reject(new BrokerError('unreachable', 'It is down.'));
  await rig.commit([after('late', DAY_MS)]);
  for (const minutes of [1, 7]) {
    await rig.skipTo(DAY_MS + minutes * MINUTE_MS);
    await rig.relay();
    expect(rig.age()).toBe(minutes * 60);
  }
  rig.broker.onSend = () => {};
  await rig.relay();
  expect(rig.broker.held).toEqual(['late']);
});

test("it waits for the relay's clock, when the publisher's is ahead and takes it for due", async () => {
  const rig = await startTimed();
  await rig.commit([after('timed', 20 * SECOND_MS), { body: 'plain' }], 30 * SECOND_MS);
  await rig.runUntilIdle();
  expect(rig.sentAt).toEqual({ plain: 0, timed: 20 * SECOND_MS });
});

test("a producer's send leaves it to the outbox, and does not need the broker", async () => {
  const rig = await startTimed();
  const producer = producerOn(rig.stage.platform, { broker: rig.topology.brokers.main, transactionalTopics: [] });
  const result = await producer.send({ topic: 'EVENTS', ...after('sent', 30 * DAY_MS) });
  expect(result).toEqual({ via: 'outbox', reason: 'The outbox holds it until its deliverAt.' });
  await rig.runUntilIdle();
  expect(rig.sentAt).toEqual({ sent: 30 * DAY_MS });
});

test('a local run of a handler that always publishes another still comes to its limit', async () => {
  const again = (_, { tx, now }) =>
    tx.publish({ topic: 'ORDERS', tag: 'PAID', body: { orderId: `${now()}` }, deliverAt: now() + DAY_MS });
  const rig = await startHarness([points({ publishes: ['ORDERS'] }, again)]);
  await rig.send('PAID', { orderId: 'A1' });
  expect(await runUntilIdle(rig.pipeline, rig.clock, 1.5 * DAY_MS, 2)).toBe(false);
  expect(rig.published).toHaveLength(3);
});
