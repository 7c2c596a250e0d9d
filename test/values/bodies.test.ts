import { NumberValue } from '@aws-sdk/lib-dynamodb';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toJsonBody } from '../../lib/core/json-format.ts';
import { jsonText } from '../../lib/local/json-text.ts';
import { fromStoredNumber } from '../../lib/store/stored-number.ts';
import { startProducerRig } from '../producer/producer-rig.ts';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';
import { cycle, Decimal, nested } from './samples.ts';

async function publish(message) {
  const shop = await startHarness([
    points({ publishes: ['OUT'] }, (_, { tx }) => tx.publish({ topic: 'OUT', ...message })),
  ]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  return {
    bodies: shop.published.map(({ body }) => Buffer.from(body).toString()),
    failure: (await shop.tickets())[0]?.failure,
    total: await totalPoints(shop),
  };
}

test.each([
  ['a Set', new Set(['C1', 'C2']), '["C1","C2"]'],
  ['an empty Set', new Set(), '[]'],
  ['a Map', new Map<unknown, unknown>([['a', new Set([1])]]).set(2n ** 62n, 2), '{"a":[1],"4611686018427387904":2}'],
  ['a long', -(2n ** 63n), '-9223372036854775808'],
  ['a BigDecimal with its scale', NumberValue.from('99999999999999.990'), '99999999999999.990'],
  ['digits that JSON spells otherwise', ['+.50', '007', '1.', '1E+3'].map(NumberValue.from), '[0.50,7,1,1E+3]'],
  ['a number read through db', fromStoredNumber('12345678901234567.25'), '12345678901234567.25'],
  ["a decimal library's number, as its toJSON has it", new Decimal('19.90'), '"19.90"'],
  ['a large double', 6.02e23, '6.02e+23'],
  ['a Date', new Date(0), '"1970-01-01T00:00:00.000Z"'],
  ['bytes', Buffer.from('tea'), '"dGVh"'],
  ['data that looks like a wrapped number', { isLosslessNumber: true }, '{"isLosslessNumber":true}'],
  ['a field named constructor', { constructor: 1, note: undefined }, '{"constructor":1}'],
])('tx.publish sends %s whole', async (_, value, json) => {
  expect(await publish({ body: { value } })).toEqual({ bodies: [`{"value":${json}}`], total: 10 });
});

test.each([
  ['body.lines[0].price is NaN', { body: { lines: [{ price: Number.NaN }] } }],
  ['body.rate is -Infinity', { body: { rate: -1 / 0 } }],
  ['body.id is 1790123456789012200, which is past 2^53', { body: { id: Number('1790123456789012345') } }],
  ['body.amount is a number made from "1,\\"paid\\":2"', { body: { amount: NumberValue.from('1,"paid":2') } }],
  ['body.at is an invalid Date', { body: { at: new Date('never') } }],
  ['body.self leads back', { body: cycle() }],
  ['is nested more than 1000 levels deep', { body: nested(20_000) }],
  ['body.skus[0] is undefined', { body: { skus: Array(1) } }],
  ['body.total is a promise', { body: { total: Promise.resolve(1) } }],
  ['body.total is a function', { body: { total() {} } }],
  ['body.pattern is an instance of RegExp', { body: { pattern: /a/ } }],
  ['body.query is an instance of URLSearchParams', { body: { query: new URLSearchParams('a=1') } }],
  ['body.error is an error', { body: { error: new Error('no') } }],
  ['The body has half a character', { body: '🍵'.slice(1) }],
  ['properties is Map(1)', { body: 'x', properties: new Map([['a', 'b']]) }],
])('tx.publish makes a ticket at once, and commits nothing: %s', async (text, message) => {
  expect(await publish(message)).toMatchObject({
    bodies: [],
    total: 0,
    failure: { reason: 'permanent', attempts: [{}], error: { message: expect.stringContaining(text) } },
  });
});

test('the producer refuses the same bodies, whichever way they would go', async () => {
  const { producer, items } = await startProducerRig('127.0.0.1:1');
  const message = { topic: 'TX', body: { price: Number.NaN } };
  for (const call of [producer.send, producer.outbox, (given) => producer.transaction(given, [])]) {
    await expect(call(message)).rejects.toThrow('body.price is NaN');
  }
  expect(await items()).toEqual([]);
});

test('plain data is written as JSON.stringify writes it', () => {
  const isSafe = (value) => !/\d{16}/.test(JSON.stringify(value).replace(/\.\d+/g, ''));
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: 'binary' }).filter(isSafe), (value) => {
      expect(toJsonBody(value, 'body')).toBe(JSON.stringify(value));
      expect(jsonText(value, 2)).toBe(JSON.stringify(value, null, 2));
    }),
    { seed: 1, numRuns: 500 },
  );
});
