import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import {
  BatchGetCommand,
  BatchWriteCommand,
  GetCommand,
  NumberValue,
  PutCommand,
  paginateScan,
  QueryCommand,
  TransactGetCommand,
  UpdateCommand,
} from '@aws-sdk/lib-dynamodb';
import fc from 'fast-check';
import { compareNumber } from 'lossless-json';
import { describe, expect, test } from 'vitest';
import { toBusinessAttributes } from '../../lib/store/business-values.ts';
import { createDocumentClient } from '../../lib/store/document-client.ts';
import { fromStoredNumber } from '../../lib/store/stored-number.ts';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';
import { cycle, Decimal, nested } from './samples.ts';

const LONG = '12345678901234567.25';

/** Runs one message through a handler that also adds points, with the default 17 attempts. */
async function run(handle, stock = [], options = {}) {
  const group = points({ uses: { accounts: 'write', stock: 'write' }, ...options }, (_, { tx, db, tables }) =>
    handle({ tx, db, tea: { TableName: tables.stock, Key: { sku: 'tea' } } }),
  );
  const shop = await startHarness([group], { rows: { stock } });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  const read = new GetItemCommand({ TableName: shop.topology.tables.stock.name, Key: { sku: { S: 'tea' } } });
  const { Item: stored } = await new DynamoDBClient(shop.embedded.aws).send(read);
  return { stored, failure: (await shop.tickets())[0]?.failure, total: await totalPoints(shop) };
}

const put = (value) => run(({ tx, tea }) => tx.put({ TableName: tea.TableName, Item: { sku: 'tea', value } }));

describe('tx', () => {
  class Address {
    city = 'Ningbo';
  }
  class Account {
    id = 'u1';
    #balance = 5;
    get balance() {
      return this.#balance;
    }
  }

  test.each([
    ['a Date', new Date(0), { S: '1970-01-01T00:00:00.000Z' }],
    ['a bigint', 1790123456789012345n, { N: '1790123456789012345' }],
    ['a NumberValue', NumberValue.from(LONG), { N: LONG }],
    ['38 digits', NumberValue.from(`0.${'7'.repeat(38)}`), { N: `0.${'7'.repeat(38)}` }],
    ["a decimal library's number", new Decimal(LONG), { N: LONG }],
    ['zero', [0, -0, NumberValue.from('0.00')], { L: Array(3).fill({ N: '0' }) }],
    ['a field named constructor', { constructor: 'Acme' }, { M: { constructor: { S: 'Acme' } } }],
    [
      'a field named like a class',
      { constructor: { name: 'Set' } },
      { M: { constructor: { M: { name: { S: 'Set' } } } } },
    ],
    ['fields named like methods', { toJSON: 1, toString: 2 }, { M: { toJSON: { N: '1' }, toString: { N: '2' } } }],
    ['a Map', new Map<unknown, number>([['a', 1]]).set(501, 2), { M: { a: { N: '1' }, 501: { N: '2' } } }],
    ['a Set of numbers', new Set([1, 2n ** 63n]), { NS: ['1', '9223372036854775808'] }],
    ['a Set of dates', new Set([new Date(0)]), { SS: ['1970-01-01T00:00:00.000Z'] }],
    ['part of a buffer', Uint8Array.of(1, 2, 3).subarray(1), { B: Uint8Array.of(2, 3) }],
    ['an instance', new Address(), { M: { city: { S: 'Ningbo' } } }],
    ['what has a toJSON', new URL('https://shop.example/a'), { S: 'https://shop.example/a' }],
    ['one object twice', Array(2).fill({ a: null }), { L: Array(2).fill({ M: { a: { NULL: true } } }) }],
    ['an undefined field', { note: undefined }, { M: {} }],
  ])('stores %s', async (_, value, attribute) => {
    const { stored, failure } = await put(value);
    expect(failure).toBeUndefined();
    expect(JSON.stringify(stored.value, base64)).toEqual(JSON.stringify(attribute, base64));
  });

  test.each([
    ['Item.value.lines[1].price is NaN', { lines: [{}, { price: Number.NaN }] }],
    ['Item.value["unit price"] is Infinity', { 'unit price': 1 / 0 }],
    ['Item.value is 9007199254740992, which is past 2^53', 2 ** 53],
    ['38 significant digits', NumberValue.from('1'.repeat(39))],
    ['Item.value is 1e-131, but', 1e-131],
    ['Item.value is 1e126, but', NumberValue.from('1e126')],
    ['Item.value is a number made from "12,50"', NumberValue.from('12,50')],
    ['Item.value is an invalid Date', new Date('never')],
    ['Item.value.order.self leads back', { order: cycle() }],
    ['is nested more than 32 levels deep', nested(33)],
    ['of them in "value", but an item holds 400 KiB', '茶'.repeat(140_000)],
    ['Item.value is an empty Set', new Set()],
    ["Item.value is a Set, but DynamoDB's sets hold only", new Set(['a', 1])],
    ['Item.value is a Set with two members that are equal', new Set([1, NumberValue.from('1.0')])],
    ['Item.value is a Map with a key that is neither', new Map([[{}, 1]])],
    ['Item.value is a Map with two keys', new Map<unknown, number>([['1', 1]]).set(1, 2)],
    ['Item.value[1] is undefined', [1, undefined]],
    ['Item.value is a function', () => 1],
    ['Item.value is a promise', Promise.resolve(1)],
    ['Item.value is an error', new Error('no')],
    ['Item.value is an instance of Account', new Account()],
    ['Item.value has half a character', '🍵'.slice(0, 1)],
  ])('makes a ticket at once, and writes nothing: %s', async (message, value) => {
    expect(await put(value)).toMatchObject({
      stored: undefined,
      total: 0,
      failure: { reason: 'permanent', attempts: [{}], error: { message: expect.stringContaining(message) } },
    });
  });

  test('stores an item of exactly 400 KiB, and replaces a large value under a condition on the old one', async () => {
    const [old, next] = ['a', 'b'].map((letter) => letter.repeat(400 * 1_024 - 'skuteavalue'.length));
    const update = {
      UpdateExpression: 'SET #value = :next',
      ConditionExpression: '#value = :old',
      ExpressionAttributeNames: { '#value': 'value' },
      ExpressionAttributeValues: { ':old': old, ':next': next },
    };
    const { stored } = await run(({ tx, tea }) => tx.update({ ...tea, ...update }), [{ sku: 'tea', value: old }]);
    expect(stored.value.S === next).toBe(true);
  });

  test('keeps a field named __proto__ as data', () => {
    const { value } = toBusinessAttributes({ value: JSON.parse('{"__proto__":1}') }, 'Item');
    expect(JSON.stringify(value)).toBe('{"M":{"__proto__":{"N":"1"}}}');
  });

  test('lets DynamoDB add exactly', async () => {
    const add = { UpdateExpression: 'ADD balance :a', ExpressionAttributeValues: { ':a': NumberValue.from('0.01') } };
    const rows = [{ sku: 'tea', balance: NumberValue.from('99999999999999.98') }];
    const { stored } = await run(({ tx, tea }) => tx.update({ ...tea, ...add }), rows);
    expect(stored.balance).toEqual({ N: '99999999999999.99' });
  });
});

describe('db', () => {
  const numbers = {
    small: 19.9,
    long: 1790123456789012345n,
    cents: NumberValue.from('99999999999999.99'),
    wide: NumberValue.from(LONG),
    list: [{ wide: NumberValue.from(LONG) }],
    set: new Set([NumberValue.from(LONG)]),
  };
  const row = { sku: 'tea', ...numbers };

  async function start(stock = [row]) {
    const shop = await startHarness([points()], { rows: { stock } });
    return { shop, db: createDocumentClient(shop.embedded.aws), TableName: shop.topology.tables.stock.name };
  }

  test('every kind of read keeps every digit', async () => {
    const { db, TableName } = await start();
    const Key = { sku: 'tea' };
    const query = { TableName, KeyConditionExpression: 'sku = :sku', ExpressionAttributeValues: { ':sku': 'tea' } };
    const found = [
      (await db.send(new GetCommand({ TableName, Key }))).Item,
      (await db.send(new QueryCommand(query))).Items[0],
      (await db.send(new BatchGetCommand({ RequestItems: { [TableName]: { Keys: [Key] } } }))).Responses[TableName][0],
      (await db.send(new TransactGetCommand({ TransactItems: [{ Get: { TableName, Key } }] }))).Responses[0].Item,
    ];
    for await (const { Items } of paginateScan({ client: db, pageSize: 1 }, { TableName })) found.push(...Items);
    expect(found).toEqual(Array(5).fill(row));
  });

  test('a row that is read and put back has the same numbers, and they can be its condition', async () => {
    const { stored } = await run(
      async ({ tx, db, tea }) => {
        const { Item } = await db.send(new GetCommand(tea));
        const unchanged = { ConditionExpression: 'wide = :was', ExpressionAttributeValues: { ':was': Item.wide } };
        tx.put({ TableName: tea.TableName, Item: { ...Item, seen: true }, ...unchanged });
      },
      [row],
    );
    expect(stored).toMatchObject({
      seen: { BOOL: true },
      small: { N: '19.9' },
      long: { N: '1790123456789012345' },
      cents: { N: '99999999999999.99' },
      list: { L: [{ M: { wide: { N: LONG } } }] },
      set: { NS: [LONG] },
    });
  });

  test.each([
    ['+', (item) => item.cents + 1, 'The stored number 99999999999999.99 has more digits'],
    ['-', (item) => item.cents - 1, 'The stored number'],
    ['<', (item) => item.cents < 1, 'The stored number'],
    ['Number()', (item) => Number(item.cents), 'The stored number'],
    ['+ on a long', (item) => item.long + 1, 'Cannot mix BigInt'],
  ])('arithmetic that would round a stored number throws: %s', async (_, calculate, message) => {
    const { stored, failure } = await run(
      async ({ tx, db, tea }) => {
        const { Item } = await db.send(new GetCommand(tea));
        tx.put({ TableName: tea.TableName, Item: { ...Item, cents: calculate(Item) } });
      },
      [row],
      { retry: { max: 0 } },
    );
    expect([stored.cents.N, failure.error.message]).toEqual(['99999999999999.99', expect.stringContaining(message)]);
  });

  test('a long decimal gives its digits as text', () => {
    const read = fromStoredNumber(LONG);
    expect([String(read), `${read}`, JSON.stringify(read)]).toEqual([LONG, LONG, `"${LONG}"`]);
    expect(read).toBeInstanceOf(NumberValue);
  });

  test('its writes follow the rules of tx, and a command can be sent twice', async () => {
    const { shop, db, TableName } = await start([]);
    const Item = { sku: 'a', at: new Date(0), constructor: 'Acme', note: undefined };
    await db.send(new PutCommand({ TableName, Item }));
    await db.send(new BatchWriteCommand({ RequestItems: { [TableName]: [{ PutRequest: { Item: row } }] } }));
    const add = (amount) =>
      new UpdateCommand({
        TableName,
        Key: { sku: 'a' },
        UpdateExpression: 'ADD balance :a',
        ExpressionAttributeValues: { ':a': amount },
      });
    const twice = add(new Decimal(LONG));
    await db.send(twice);
    await db.send(twice);

    await expect(db.send(add(Number.NaN))).rejects.toMatchObject({
      name: 'PermanentError',
      message: expect.stringContaining('db: ExpressionAttributeValues.:a is NaN'),
    });
    expect((await shop.tables()).stock).toEqual([
      {
        sku: 'a',
        at: '1970-01-01T00:00:00.000Z',
        constructor: 'Acme',
        balance: NumberValue.from('24691357802469134.5'),
      },
      row,
    ]);
  });

  test('any number that DynamoDB holds is written back with its value', () => {
    const digits = fc.oneof(fc.bigInt(-(10n ** 38n) + 1n, 10n ** 38n - 1n), fc.bigInt(-(10n ** 18n), 10n ** 18n));
    const exponent = fc.oneof(fc.integer({ min: -130, max: 88 }), fc.integer({ min: -4, max: 2 }));
    fc.assert(
      fc.property(digits, exponent, (whole, power) => {
        const stored = `${whole}e${power}`;
        const { value } = toBusinessAttributes({ value: fromStoredNumber(stored) }, 'Item');
        expect(compareNumber(value.N, stored)).toBe(0);
      }),
      { seed: 1, numRuns: 2_000 },
    );
  });
});

function base64(this: object, name: string, value: unknown) {
  return this[name] instanceof Uint8Array ? Buffer.from(this[name]).toString('base64') : value;
}
