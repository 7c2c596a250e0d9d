import { GetCommand, NumberValue } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import { stateMachine } from '../../lib/index.ts';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const uses = { accounts: 'write', stock: 'write', orders: 'read' };

async function run(writes, options = {}) {
  const group = points({ uses, retry: { max: 1 }, ...options }, (_, { tx, tables }) => writes(tx, tables));
  const shop = await startHarness([group], { rows: { stock: [{ sku: 'tea', quantity: 0 }, { sku: 'old' }] } });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  const [ticket] = await shop.tickets();
  return { shop, failure: ticket?.failure, total: await totalPoints(shop) };
}

const inStock = (tables) => ({
  TableName: tables.stock,
  Key: { sku: 'tea' },
  ConditionExpression: 'quantity > :none',
  ExpressionAttributeValues: { ':none': 0 },
});

test('put, update, delete and check commit together', async () => {
  const { shop, total } = await run((tx, tables) => {
    tx.put({ TableName: tables.stock, Item: { sku: 'cup', sizes: new Set([1]), note: undefined } });
    tx.delete({ TableName: tables.stock, Key: { sku: 'old' } });
    tx.check({
      TableName: tables.orders,
      Key: { orderId: 'A1' },
      ConditionExpression: 'attribute_not_exists(orderId)',
    });
  });
  expect([total, (await shop.tables()).stock]).toEqual([
    10,
    [
      { sku: 'cup', sizes: new Set([1]) },
      { sku: 'tea', quantity: 0 },
    ],
  ]);
});

test('a failed condition retries by default, and writes nothing', async () => {
  const { failure, total } = await run((tx, tables) => tx.check(inStock(tables)));
  expect([total, failure.attempts.length, failure.error.message]).toEqual([
    0,
    2,
    'The condition on stock (sku "tea") failed.',
  ]);
});

test('a failed condition can be permanent', async () => {
  const { failure } = await run((tx, tables) =>
    tx.check(inStock(tables), { ifConditionFails: 'permanent', because: 'No tea' }),
  );
  expect(failure).toMatchObject({ reason: 'permanent', attempts: [{}], error: { message: 'No tea' } });
});

test.each(['claim', 'commit'])('"nothing left to do" writes the marker alone (%s)', async (idempotency) => {
  const { shop, failure, total } = await run((tx, tables) => tx.check(inStock(tables), { ifConditionFails: 'skip' }), {
    idempotency,
  });
  expect([failure, total, await shop.markers()]).toMatchObject([undefined, 0, [{ state: 'done' }]]);
});

test.each([
  [
    'too many writes',
    /points\.ts: tx has more than 99 writes.*Split/,
    (tx, tables) => {
      for (let n = 0; n < 99; n++) tx.put({ TableName: tables.stock, Item: { sku: `s${n}` } });
    },
  ],
  [
    'two writes to one item',
    /two writes to accounts \(userId "u1"\).*Merge/,
    (tx, tables) => tx.delete({ TableName: tables.accounts, Key: { userId: 'u1' } }),
  ],
  [
    'too many bytes',
    /more than the 4 MB/,
    (tx, tables) => {
      for (let n = 0; n < 20; n++)
        tx.put({ TableName: tables.stock, Item: { sku: `s${n}`, text: 'x'.repeat(300_000) } });
    },
  ],
  ['an undeclared table', /Add it to uses/, (tx) => tx.put({ TableName: 'elsewhere', Item: {} })],
  [
    'a write to a table declared for reading',
    /uses\.orders is "read"/,
    (tx, tables) => tx.put({ TableName: tables.orders, Item: { orderId: 'A1' } }),
  ],
  [
    'an expression that DynamoDB refuses',
    /Invalid UpdateExpression/,
    (tx, tables) => tx.update({ TableName: tables.stock, Key: { sku: 'tea' }, UpdateExpression: 'SET SET' }),
  ],
  [
    'a misspelt meaning of a condition',
    /ifConditionFails is "ignore"/,
    (tx, tables) => tx.check(inStock(tables), { ifConditionFails: 'ignore' }),
  ],
])('%s: a ticket names the cause, and nothing is written', async (_, message, writes) => {
  const { failure, total } = await run(writes);
  expect([failure.error.message, total]).toEqual([expect.stringMatching(message), 0]);
});

test.each([
  [{}, 'Item.sku is missing'],
  [{ sku: '' }, 'Item.sku is empty'],
  [{ sku: 7 }, 'Item.sku is not text'],
  [{ sku: '茶'.repeat(700) }, 'Item.sku has more than 2048 bytes'],
  [{ sku: 'tea', price: Number.NaN }, 'Item.price is NaN'],
])('an item that can never be stored is a ticket at once, with no compensation (%#)', async (Item, cause) => {
  const put = (_, { tx, tables }) => tx.put({ TableName: tables.stock, Item });
  const shop = await startHarness([points({ uses }, put, () => {})]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  const [{ failure, compensation }] = await shop.tickets();
  expect([failure.attempts.length, failure.error.message, compensation]).toEqual([
    1,
    expect.stringContaining(cause),
    undefined,
  ]);
});

const tea = (tables, UpdateExpression, ExpressionAttributeValues) => ({
  TableName: tables.stock,
  Key: { sku: 'tea' },
  UpdateExpression,
  ExpressionAttributeValues,
});
const readTea = async ({ db, tables }) =>
  (await db.send(new GetCommand({ TableName: tables.stock, Key: { sku: 'tea' } }))).Item;

test.each([
  [
    'an absent value',
    1,
    '[":memo"] is undefined',
    ({ tx, tables }) => tx.update(tea(tables, 'SET memo=:memo', { ':memo': undefined })),
  ],
  [
    'a sum of text',
    1,
    'refused the write to',
    ({ tx, tables }) => tx.update(tea(tables, 'ADD price :more', { ':more': '1.5' })),
  ],
  [
    'a refusal that it swallows',
    1,
    'is NaN',
    ({ tx, tables }) =>
      Promise.allSettled([(async () => tx.update(tea(tables, 'SET price = :p', { ':p': Number.NaN })))()]),
  ],
  [
    'a sum past 38 digits',
    3,
    'stock (sku "tea")',
    ({ tx, tables }) => tx.update(tea(tables, 'ADD price :more', { ':more': 10n ** 37n })),
  ],
  ['an undeclared table', 3, 'Add it to uses', ({ tx }) => tx.put({ TableName: 'elsewhere', Item: {} })],
  ['arithmetic on a long decimal', 3, 'more digits', async (context) => (await readTea(context)).price + 1],
])("a handler's mistake writes nothing and refunds nothing: %s", async (_, attempts, cause, mistake) => {
  const rows = { stock: [{ sku: 'tea', price: NumberValue.from('99999999999999.99') }] };
  const shop = await startHarness(
    [
      points(
        { uses, retry: { max: 2 } },
        (_, context) => mistake(context),
        () => {},
      ),
    ],
    { rows },
  );
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  const [{ failure, compensation }] = await shop.tickets();
  expect([failure.attempts.length, failure.error.message]).toEqual([attempts, expect.stringContaining(cause)]);
  expect([compensation, await totalPoints(shop)]).toEqual([undefined, 0]);
});

test('a long decimal does not become a map by way of structuredClone', async () => {
  const rows = { stock: [{ sku: 'tea', price: NumberValue.from('99999999999999.99') }] };
  const clone = async (_, context) =>
    context.tx.put({ TableName: context.tables.stock, Item: structuredClone(await readTea(context)) });
  const shop = await startHarness([points({ uses, retry: { max: 0 } }, clone)], { rows });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ failure: { error: { name: 'DataCloneError' } } }]);
  expect(String((await shop.tables()).stock[0].price)).toBe('99999999999999.99');
});

test("a move's bad value is named by its field", async () => {
  const machine = stateMachine({ initial: 'new', moves: { new: [] } });
  const { failure } = await run((tx, tables) =>
    tx.move(machine, { TableName: tables.stock, Key: { sku: 'cup' }, to: 'new', set: { price: Number.NaN } }),
  );
  expect(failure.error.message).toContain('set.price is NaN');
});

test('99 writes fit', async () => {
  const { shop, total } = await run((tx, tables) => {
    for (let n = 0; n < 98; n++) tx.put({ TableName: tables.stock, Item: { sku: `s${n}` } });
  });
  expect([total, (await shop.tables()).stock.length]).toEqual([10, 100]);
});

test('a write that DynamoDB refuses does not fail the messages that share its transaction', async () => {
  const shop = await startHarness([
    points({ uses, retry: { max: 0 } }, ({ orderId }, { tx, tables }) => {
      if (orderId === 'A2') tx.update({ TableName: tables.stock, Key: { sku: 'tea' }, UpdateExpression: 'SET SET' });
    }),
  ]);
  for (let n = 0; n < 5; n++) await shop.send('PAID', { orderId: `A${n}`, userId: `u${n}` });
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.tickets()]).toMatchObject([40, [{ key: 'A2' }]]);
});

test('a handler can read through db before it writes', async () => {
  const shop = await startHarness(
    [
      points({ uses }, async (_, { db, tx, tables }) => {
        const { Item } = await db.send(new GetCommand({ TableName: tables.stock, Key: { sku: 'tea' } }));
        tx.put({ TableName: tables.stock, Item: { ...Item, sku: 'copy' } });
      }),
    ],
    { rows: { stock: [{ sku: 'tea', quantity: 3 }] } },
  );
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  expect((await shop.tables()).stock[0]).toEqual({ sku: 'copy', quantity: 3 });
});

test("a refused put is not taken for a lost response, though its item looks like Splashdown's own", async () => {
  const Item = { sku: 'tea', v: 1, token: 'card-7' };
  const once = {
    Item,
    ConditionExpression: 'attribute_not_exists(sku)',
    ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
  };
  const group = points({ uses }, (_, { tx, tables }) =>
    tx.put({ TableName: tables.stock, ...once }, { ifConditionFails: 'permanent' }),
  );
  const shop = await startHarness([group], { rows: { stock: [Item] } });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  expect(await shop.tickets()).toMatchObject([{ failure: { reason: 'permanent' } }]);
});
