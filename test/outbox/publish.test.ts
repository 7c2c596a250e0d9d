import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { encodeMessage } from '../../lib/core/encode-message.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { fail, points, totalPoints } from '../support/groups.ts';
import { START } from '../support/harness.ts';
import { startOutbox, textOf } from './outbox-rig.ts';

const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
const publishing = (then) => points({ publishes: ['EVENTS'], retry: { max: 1 } }, then);

test('a message goes out once, with all its parts, however often its key arrives or fails', async () => {
  const rig = await startOutbox([
    publishing(({ orderId }, { tx, attempt, now }) => {
      const body = { orderId, id: 2n ** 63n - 1n };
      const properties = { région: '华东' };
      tx.publish({ topic: 'EVENTS', tag: 'EARNED', key: [orderId, 'u1'], body, properties, messageGroup: 'u1' });
      tx.publish({ topic: 'EVENTS', body: Uint8Array.of(0, 255), deliverAt: now() + 5_000 });
      body.orderId = 'changed afterwards';
      if (attempt === 1) fail();
    }),
  ]);
  await rig.send('PAID', { orderId: 'A1' });
  await rig.send('PAID', { orderId: 'A1' });
  await rig.runUntilIdle();

  expect(rig.published).toMatchObject([
    { topic: 'EVENTS', tag: 'EARNED', key: ['A1', 'u1'], properties: { région: '华东' }, messageGroup: 'u1' },
    { body: Buffer.of(0, 255), deliverAt: expect.any(Number) },
  ]);
  expect(textOf(rig.published[0])).toBe('{"orderId":"A1","id":9223372036854775807}');
  expect(await totalPoints(rig)).toBe(10);
  expect(await rig.items()).toEqual([]);
});

test('a commit that does not happen publishes nothing, and its large body is removed', async () => {
  const rig = await startOutbox([
    publishing((_, { tx, tables }) => {
      tx.publish({ topic: 'EVENTS', body: 'x'.repeat(200_000) });
      const never = {
        TableName: tables.accounts,
        Key: { userId: 'nobody' },
        ConditionExpression: 'attribute_exists(userId)',
      };
      tx.check(never, { ifConditionFails: 'skip' });
    }),
  ]);
  await rig.send('PAID', { orderId: 'A1' });
  await rig.settle();
  const [body] = (await rig.items())[0].summary.chore.remove;
  await expect(rig.stores.bodies.read(body)).resolves.toBeDefined();

  rig.clock.advanceTo(rig.clock.now() + 86_400_000);
  await rig.runFor('1m');
  expect(rig.published).toEqual([]);
  expect(await rig.items()).toEqual([]);
  await expect(rig.stores.bodies.read(body)).rejects.toThrow();
});

test('transactions of one batch are published in the order of their commits', async () => {
  const steps = consumer({ group: 'steps', topic: 'STEPS', uses: { orders: 'write' }, publishes: ['EVENTS'] });
  const rig = await startOutbox([
    steps.on('STEP', z.int(), {
      key: (step) => step,
      handle(step, { tx, tables }) {
        tx.update({
          TableName: tables.orders,
          Key: { orderId: 'A' },
          UpdateExpression: 'SET steps = list_append(if_not_exists(steps, :none), :step)',
          ExpressionAttributeValues: { ':none': [], ':step': [String(step)] },
        });
        tx.publish({ topic: 'EVENTS', messageGroup: 'A', body: step });
      },
    }),
  ]);
  for (let step = 0; step < 10; step++) await rig.send('STEP', step);
  await rig.runUntilIdle();
  expect(rig.broker.held).toHaveLength(10);
  expect(rig.broker.held).toEqual((await rig.tables()).orders[0].steps);
});

test('a valid trace context reaches the outgoing message and the logs, and a malformed one is left behind', async () => {
  const rig = await startOutbox([
    publishing(({ orderId }, { tx, log }) => {
      log.info(`Handling ${orderId}`);
      tx.publish({ topic: 'EVENTS', body: orderId });
    }),
  ]);
  await rig.send(
    'PAID',
    { orderId: 'A1' },
    { properties: { traceparent: TRACEPARENT, tracestate: 'a=1', other: 'x' } },
  );
  await rig.settle();
  await rig.send('PAID', { orderId: 'A2' }, { properties: { traceparent: 'broken\n' } });
  await rig.settle();
  expect(rig.published.map(({ properties }) => properties)).toEqual([
    { traceparent: TRACEPARENT, tracestate: 'a=1' },
    {},
  ]);
  const traced = rig.logs().filter(({ traceparent }) => traceparent === TRACEPARENT);
  expect(traced.map(({ message }) => message)).toEqual(expect.arrayContaining(['Handling A1', 'Published']));
});

test('what cannot be published fails in the handler, and nothing is committed', async () => {
  const many = (count, tx, message) =>
    Array.from({ length: count }, (_, at) => tx.publish({ topic: 'EVENTS', body: 'x', ...message(at) }));
  const mistakes = {
    tag: (tx) => tx.publish({ topic: 'EVENTS', tag: 'A|B', body: 'x' }),
    topic: (tx) => tx.publish({ topic: 'OTHER', body: 'x' }),
    count: (tx) => many(101, tx, () => ({})),
    groups: (tx) => many(97, tx, (at) => ({ messageGroup: `g${at}` })),
  };
  const rig = await startOutbox([publishing(({ orderId }, { tx }) => mistakes[orderId](tx))]);
  for (const orderId of Object.keys(mistakes)) await rig.send('PAID', { orderId });
  await rig.runUntilIdle();

  const failures = (await rig.tickets()).map(({ key, failure }) => [key, `${failure.reason} ${failure.error.message}`]);
  expect(Object.fromEntries(failures)).toEqual({
    tag: expect.stringMatching(/^permanent functions\/consumers\/points.ts: tx.publish: tag is "A\|B"/),
    topic: expect.stringMatching(/^exhausted .*"OTHER". Add it to publishes/),
    count: expect.stringMatching(/^permanent .*at most 100 messages/),
    groups: expect.stringMatching(/^permanent .*more than 99 writes/),
  });
  expect(await totalPoints(rig)).toBe(0);
  expect(rig.published).toEqual([]);
});

describe('a message is refused for', () => {
  const circular = { self: {} };
  circular.self = circular;
  test.each([
    [{ keys: ['A1'] }, 'no field "keys"'],
    [{ topic: 'a.b' }, 'topic is "a.b"'],
    [{ topic: 'RMQ_SYS_TRACE_TOPIC' }, "the broker's own"],
    [{ key: 17 }, 'key is 17, but it must be a string'],
    [{ key: ' ' }, 'key is blank'],
    [{ body: undefined }, 'The body is empty'],
    [{ body: circular }, 'cannot be written as JSON'],
    [{ properties: { note: 'a\nb' } }, 'The property "note" is "a\\nb", but RocketMQ refuses control characters'],
    [{ messageGroup: 'g', deliverAt: START }, 'both messageGroup and deliverAt'],
    [{ deliverAt: START / 1_000 }, 'epoch milliseconds'],
    [{ deliverAt: START + 367 * 86_400_000 }, 'more than a year away'],
    [{ deliverAt: Number.NaN }, 'epoch milliseconds'],
  ])('%o', (change, why) => {
    expect(() => encodeMessage({ topic: 'EVENTS', body: 'x', ...change }, START)).toThrow(why);
  });
});
