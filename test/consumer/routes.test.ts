import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { keyScope } from '../../lib/operations/reconcile/key-scope.ts';
import { startHarness, topologyFor } from '../support/harness.ts';

const shop = consumer({ group: 'shop', topic: ['ORDERS', 'REFUNDS'], uses: { orders: 'write' } });
const leaving = (route: string) => ({
  key: ({ id }) => id,
  handle: (payload, { tx, tables, message }) =>
    tx.put({ TableName: tables.orders, Item: { orderId: `${message.topic} ${message.tag}`, route, ...payload } }),
});
const Any = z.object({ id: z.string() });
const filters = (group) =>
  Object.fromEntries(topologyFor([group]).topology.groups[0].subscriptions.map((s) => [s.topic, s.filter.expression]));

const both = shop
  .on({ topic: 'ORDERS', tag: 'CREATED' }, Any.extend({ cents: z.int() }), leaving('order'))
  .on({ topic: 'REFUNDS', tag: 'CREATED' }, Any.extend({ why: z.string() }), leaving('refund'))
  .on({ topic: 'ORDERS', tag: 'PAID' }, Any, leaving('paid'));

test('two topics have a CREATED with schemas and keys of their own', async () => {
  const harness = await startHarness([both]);
  await harness.send('CREATED', { id: '1', cents: 5 }, { topic: 'ORDERS' });
  await harness.send('CREATED', { id: '1', why: 'broken' }, { topic: 'REFUNDS' });
  await harness.send('CREATED', { id: '2', cents: 5 }, { topic: 'REFUNDS' });
  await harness.runUntilIdle();
  expect((await harness.tables()).orders.toSorted((a, b) => a.orderId.localeCompare(b.orderId))).toEqual([
    { orderId: 'ORDERS CREATED', route: 'order', id: '1', cents: 5 },
    { orderId: 'REFUNDS CREATED', route: 'refund', id: '1', why: 'broken' },
  ]);
  expect((await harness.tickets())[0].failure.error.message).toContain('why');
  expect(keyScope(harness.stage, 'shop', { topic: 'REFUNDS' })).toMatchObject({ tag: 'CREATED' });
  expect(() => keyScope(harness.stage, 'shop', { topic: 'REFUNDS', tag: 'PAID' })).toThrow('no tag "PAID"');
});

test('each topic is subscribed to with the tags of its own routes', () => {
  expect(filters(both)).toEqual({ ORDERS: 'CREATED||PAID', REFUNDS: 'CREATED' });
  const mixed = both.on('CREATED', Any, leaving('')).on({ topic: 'REFUNDS', tag: '*' }, Any, leaving(''));
  expect(filters(mixed)).toEqual({ ORDERS: 'CREATED||PAID', REFUNDS: '*' });
});

test('the tag decides before the topic', async () => {
  const harness = await startHarness([
    shop
      .on('*', Any, leaving('anything'))
      .on({ topic: 'ORDERS', tag: '*' }, Any, leaving('any order'))
      .on('A', Any, leaving('any A'))
      .on('B', Any, leaving('any B'))
      .on({ topic: 'ORDERS', tag: 'B' }, Any, leaving('order B')),
  ]);
  for (const topic of ['ORDERS', 'REFUNDS']) for (const tag of 'ABC') await harness.send(tag, { id: '1' }, { topic });
  await harness.runUntilIdle();
  expect(Object.fromEntries((await harness.tables()).orders.map(({ orderId, route }) => [orderId, route]))).toEqual({
    'ORDERS A': 'any A',
    'ORDERS B': 'order B',
    'ORDERS C': 'any order',
    'REFUNDS A': 'any A',
    'REFUNDS B': 'any B',
    'REFUNDS C': 'anything',
  });
});

test.each([
  [{ topic: 'REFUND', tag: 'A' }, 'a route names the topic "REFUND". Add it to the topic option.'],
  [{ topic: 'ORDERS', tag: 'B' }, 'no route takes the topic "REFUNDS"'],
  [{ topic: 'ORDERS', tag: 'A' }, 'each tag can have only one route'],
  [{ topic: 'REFUNDS' }, 'on[1].tag is missing'],
  [{ topic: 'REFUNDS', tags: 'A' }, 'on[1].tags is not an option'],
  [['A', 'B'], 'on[1].tag is'],
])('the route %j is refused', (route, message) => {
  const first = shop.on({ topic: 'ORDERS', tag: 'A' }, Any, leaving(''));
  expect(() => topologyFor([first.on(route, Any, leaving(''))])).toThrow(message);
});
