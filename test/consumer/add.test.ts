import { setImmediate as nextTurn } from 'node:timers/promises';
import { GetCommand, NumberValue, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer, PermanentError } from '../../lib/index.ts';
import { locateItem } from '../../lib/lambda/consumer/locate-item.ts';
import { errorReply, ServiceError } from '../../lib/local/aws/reply.ts';
import { ALL, startOperator } from '../operations/operator.ts';
import { latch } from '../support/groups.ts';

const Key = { sku: 'tea' };
const Order = z.object({ id: z.string(), amount: z.any() });
const SOLD_OUT = { ifConditionFails: 'permanent', because: 'Sold out' };
const TRANSACTIONS = { action: 'TransactWriteItems' };

const adder =
  ({ tx, tables }) =>
  (by, atLeast, options) =>
    tx.add({ TableName: tables.stock, Key, by, atLeast }, options);
const take = ({ amount }, context) => adder(context)({ quantity: -amount }, { quantity: 0 }, SOLD_OUT);
const stockAt = (input) => input.TransactItems.findIndex(({ Update }) => Update?.Key.sku);

/** `tea` is the stored row, or null for none. */
async function start(tea, handle = take, { compensate, tables, ...options } = {}) {
  const uses = { accounts: 'write', stock: 'write', orders: 'write' };
  const runs = [];
  const group = consumer({ group: 'stock', topic: 'T', uses, retry: { max: 0 }, breaker: false, ...options }).on(
    'ORDER',
    Order,
    {
      key: ({ id }) => id,
      handle(order, context) {
        runs.push(order.id);
        return handle(order, context);
      },
      compensate,
    },
  );
  const shop = await startOperator([group], { tables, rows: { stock: tea ? [{ ...Key, ...tea }] : [] } });
  let sent = 0;
  return {
    ...shop,
    runs,
    /** The orders are named o0, o1 and so on. */
    async order(amounts) {
      for (const amount of amounts) await shop.send('ORDER', { id: `o${sent++}`, amount });
      await shop.runUntilIdle();
    },
    /** Counts the transactions on the stock row from now on, of those that no earlier fault takes. */
    trips: () => shop.faults.add({ ...TRANSACTIONS, when: (input) => stockAt(input) >= 0 }, (_, proceed) => proceed()),
    tea: async () => (await shop.tables()).stock.find(({ sku }) => sku === 'tea'),
    refused: async () =>
      Object.fromEntries((await shop.tickets()).map(({ key, failure }) => [key, failure.error.message])),
  };
}

/** One message, whose handler gets a function that adds to the row. */
async function once(tea, adds, options) {
  const shop = await start(tea, (_, context) => adds(adder(context), context), options);
  await shop.order([1]);
  const [ticket] = await shop.tickets();
  const { sku: _, ...row } = (await shop.tea()) ?? {};
  return { shop, row, ticket, error: ticket?.failure.error.message };
}

const ones = (count) => Array(count).fill(1);

test.each(['claim', 'commit'])("a batch's adds to one item commit as one write (%s)", async (idempotency) => {
  const shop = await start({ quantity: 100 }, take, { idempotency });
  const trips = shop.trips();
  await shop.order([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect([await shop.tea(), trips.hits()]).toEqual([{ ...Key, quantity: 45 }, 1]);
  expect((await shop.markers()).map(({ state }) => state)).toEqual(Array(10).fill('done'));
});

test.each([
  [[0.1, 0.2], '0.3'],
  [['19.90', '+.1', '-1e1', 5n, NumberValue.from('0.005')], '15.005'],
  [[10n ** 37n, 1], `1${'0'.repeat(36)}1`],
  [['99999999999999.99', 0.02], '100000000000000.01'],
  [[1e-7, -0, '0.000'], '1e-7'],
])('amounts add exactly, within a message and across a batch (%#)', async (amounts, total) => {
  const { row } = await once(null, (add) => amounts.map((amount) => add({ quantity: amount })));
  const shop = await start(null, ({ amount }, context) => adder(context)({ quantity: amounts[amount] }));
  await shop.order([...amounts.keys()]);
  expect([String(row.quantity), String((await shop.tea()).quantity)]).toEqual([total, total]);
});

test('a long decimal that db read can be added', async () => {
  const { row } = await once({ price: NumberValue.from('99999999999999.99') }, async (add, { db, tables }) =>
    add({ price: (await db.send(new GetCommand({ TableName: tables.stock, Key }))).Item.price }),
  );
  expect(String(row.price)).toBe('199999999999999.98');
});

test.each([
  [{ quantity: 3 }, -3, 0, 0],
  [{ quantity: 3 }, -4, 0, 'refused'],
  [{ quantity: 0.3 }, -0.1, 0.2, 0.2],
  [null, -1, 0, 'refused'],
  [{}, -1, 0, 'refused'],
  [null, -1, -1, -1],
  [{}, 5, 5, 5],
  [{ quantity: -50 }, 20, 0, 'refused'],
  [{ quantity: -50 }, 50, 0, 0],
])('the floor holds after the add, and what is missing is 0: %j by %d, at least %d', async (tea, by, floor, after) => {
  const { row, ticket } = await once(tea, (add) => add({ quantity: by }, { quantity: floor }));
  expect([row, Boolean(ticket)]).toEqual(after === 'refused' ? [tea ?? {}, true] : [{ quantity: after }, false]);
});

test('an add that does not fit is retried by default, and its error gives the figures', async () => {
  const { ticket, error } = await once({ quantity: 2 }, (add) => add({ quantity: -3 }, { quantity: 0 }), {
    retry: { max: 1 },
  });
  expect([ticket.failure.attempts.length, error]).toEqual([
    2,
    'Adding -3 would leave quantity of stock (sku "tea") at -1, but it must be at least 0.',
  ]);
});

test("an add that does not fit can mean that nothing is left to do, for that message's other writes too", async () => {
  const shop = await start({ quantity: 2 }, ({ id }, context) => {
    adder(context)({ quantity: -1 }, { quantity: 0 }, { ifConditionFails: 'skip' });
    context.tx.put({ TableName: context.tables.orders, Item: { orderId: id } });
  });
  await shop.order(ones(5));
  expect(await shop.tables()).toMatchObject({ stock: [{ quantity: 0 }], orders: [{}, {}] });
  expect((await shop.markers()).map(({ state }) => state)).toEqual(Array(5).fill('done'));
});

test.each([
  [
    'two lines of one product',
    5,
    [
      [-2, 0],
      [-3, 0],
    ],
    0,
  ],
  [
    'two lines that fit only apart',
    4,
    [
      [-2, 0],
      [-3, 0],
    ],
    'add 1',
  ],
  ['a return, then a sale', 1, [[4], [-5, 0]], 0],
  ['a sale, then a return', 1, [[-5, 0], [4]], 'add 0'],
  ['a fee that may overdraw', 5, [[-5, 0], [-3]], -3],
  [
    'two floors',
    10,
    [
      [-1, 0],
      [-1, 9],
    ],
    'add 1',
  ],
])("a message's adds to one item apply in turn: %s", async (_, quantity, adds, after) => {
  const { row, error } = await once({ quantity }, (add) =>
    adds.map(([by, floor], at) =>
      add({ quantity: by }, floor === undefined ? undefined : { quantity: floor }, { because: `add ${at}` }),
    ),
  );
  expect([row.quantity, error]).toEqual(typeof after === 'string' ? [quantity, after] : [after, undefined]);
});

test("a later add's 'skip' does not hide that an earlier one was refused", async () => {
  const { row, ticket } = await once({ quantity: 3 }, (add) => {
    add({ quantity: -5, sold: 5 }, { quantity: 0 }, SOLD_OUT);
    add({ quantity: -1 }, { quantity: 0 }, { ifConditionFails: 'skip' });
  });
  expect([row, ticket.failure.reason]).toEqual([{ quantity: 3 }, 'permanent']);
});

test('any name is an attribute', async () => {
  const by = { 'a.b': 1, status: 2, toString: 3, 库存: 4 };
  const { row } = await once({}, (add) => add(by, { toString: 0, 'a.b': 1 }));
  expect(row).toEqual(by);
});

test("an add can extend an item's life, but cannot make a number of an index's text key", async () => {
  const stock = { partitionKey: 'sku', ttlAttribute: 'expiresAt', indexes: { byShelf: { partitionKey: 'shelf' } } };
  const options = { tables: { stock }, uses: { stock: 'write' } };
  const extended = await once({ expiresAt: 2_000_000_000 }, (add) => add({ expiresAt: 60 }), options);
  const shelved = await once({}, (add) => add({ shelf: 1 }), options);
  expect([extended.row, shelved.error]).toEqual([
    { expiresAt: 2_000_000_060 },
    expect.stringContaining('shelf is not text, but it is a key of the index byShelf'),
  ]);
});

const raw = (input, options) => (_, context) =>
  context.tx.add({ TableName: context.tables.stock, Key, by: { quantity: 1 }, ...input }, options);
const touch = ({ tx, tables }) => tx.put({ TableName: tables.stock, Item: Key });

test.each([
  [raw({ by: { quantity: Number.NaN } }), 'stock.ts: tx.add: by.quantity is NaN. Give a number'],
  [raw({ by: { quantity: undefined } }), 'by.quantity is undefined'],
  [raw({ by: { quantity: null } }), 'by.quantity is null'],
  [raw({ by: { quantity: '' } }), "by.quantity is ''"],
  [raw({ by: { quantity: '1,5' } }), "by.quantity is '1,5'"],
  [raw({ by: { quantity: 2 ** 53 } }), 'may be rounded already'],
  [raw({ by: { quantity: '1'.repeat(39) } }), '38 significant digits'],
  [raw({ by: { quantity: '1e999999999' } }), 'below 1e126'],
  [raw({ by: { quantity: '1e-30' }, atLeast: { quantity: 1e10 } }), "more than DynamoDB's 38 digits"],
  [raw({ by: {} }), 'by is empty'],
  [raw({ by: 1 }), 'by must be an object'],
  [raw({ by: { sku: 1 } }), 'by.sku is a part of the key'],
  [raw({ atLeast: 0 }), 'atLeast must be an object'],
  [raw({ atLeast: { quantity: undefined } }), 'atLeast.quantity is undefined'],
  [raw({ atLeast: { quantiy: 0 } }), 'atLeast.quantiy is not in by'],
  [raw({ atleast: { quantity: 0 } }), 'no "atleast" in its input'],
  [raw({}, { atLeast: { quantity: 0 } }), 'no "atLeast" in its second argument'],
  [raw({ Key: { ...Key, size: 'L' } }), 'no "size" in Key, which takes sku'],
  [raw({ Key: undefined }), 'Key.sku is missing'],
  [(add, context) => [add({ quantity: 1 }), touch(context)], 'Only adds merge'],
  [(add, context) => [touch(context), add({ quantity: 1 })], 'Only adds merge'],
])('a bad add is a ticket at once, with nothing written or compensated (%#)', async (adds, cause) => {
  const { row, ticket, error } = await once({ quantity: 1 }, adds, { retry: { max: 3 }, compensate() {} });
  expect(error).toContain(cause);
  expect([row, ticket.failure.attempts.length, ticket.compensation]).toEqual([{ quantity: 1 }, 1, undefined]);
});

test('if the sum passes the floor, those that fit succeed, in three round trips', async () => {
  const shop = await start({ quantity: 10 });
  const trips = shop.trips();
  await shop.order([4, 11, 4, 4, 1, 3, 1, 1, 2, 50]);
  expect([(await shop.tea()).quantity, trips.hits()]).toEqual([0, 3]);
  expect(await shop.refused()).toEqual(Object.fromEntries([1, 3, 5, 7, 8, 9].map((n) => [`o${n}`, 'Sold out'])));
});

test('a sold-out row refuses a whole batch in one round trip', async () => {
  const shop = await start({ quantity: 0 });
  const trips = shop.trips();
  await shop.order(ones(10));
  expect([(await shop.tickets()).length, trips.hits()]).toEqual([10, 1]);
});

test('an order is not refused for stock that another was to take and did not', async () => {
  const spoil = latch();
  const shop = await start({ quantity: 1 }, (order, context) => {
    take(order, context);
    if (order.id === 'o0') void spoil.opened.then(() => touch(context));
  });
  shop.faults.waitAfter({ ...TRANSACTIONS, times: 1 }, spoil.open);
  await shop.order([1, 1]);
  expect([(await shop.tea()).quantity, Object.keys(await shop.refused())]).toEqual([0, ['o0']]);
});

test('deposits that each stay below the floor do not pass it together', async () => {
  const shop = await start({ quantity: -50 });
  await shop.order([-20, -40]);
  expect([(await shop.tea()).quantity, (await shop.tickets()).length]).toEqual([-50, 2]);
});

test('a sale may use what a return before it in the batch brings', async () => {
  const shop = await start({ quantity: 0 });
  await shop.order([-10, 5, 100]);
  expect([(await shop.tea()).quantity, await shop.refused()]).toEqual([5, { o2: 'Sold out' }]);
});

test('messages that also add elsewhere, put and publish share the write, and each is all or nothing', async () => {
  const handle = (order, context) => {
    const { tx, tables } = context;
    take(order, context);
    tx.add({ TableName: tables.accounts, Key: { userId: 'u1' }, by: { points: order.amount } });
    tx.put({ TableName: tables.orders, Item: { orderId: order.id } });
    tx.publish({ topic: 'SOLD', body: order });
  };
  const shop = await start({ quantity: 6 }, handle, { publishes: ['SOLD'] });
  const trips = shop.trips();
  await shop.order([1, 2, 7, 3]);
  expect([await shop.tables(), trips.hits()]).toEqual([
    {
      stock: [{ ...Key, quantity: 0 }],
      accounts: [{ userId: 'u1', points: 6 }],
      orders: [{ orderId: 'o0' }, { orderId: 'o1' }, { orderId: 'o3' }],
    },
    2,
  ]);
  expect(shop.published).toHaveLength(3);
});

test("adds go beside another message's update of the same item", async () => {
  const shop = await start({ quantity: 10 }, (order, context) => {
    if (order.id !== 'o2') return take(order, context);
    const set = { UpdateExpression: 'SET note = :note', ExpressionAttributeValues: { ':note': 'new' } };
    context.tx.update({ TableName: context.tables.stock, Key, ...set });
  });
  const trips = shop.trips();
  await shop.order(ones(5));
  expect([await shop.tea(), trips.hits()]).toEqual([{ ...Key, quantity: 6, note: 'new' }, 2]);
});

test('a transaction holds the adds of 99 messages', async () => {
  const shop = await start({ quantity: 200 }, take, { batchSize: 200, batchWindow: '1s', idempotency: 'commit' });
  const trips = shop.trips();
  await shop.order(ones(198));
  expect([(await shop.tea()).quantity, trips.hits()]).toEqual([2, 2]);
}, 60_000);

test('adds to many attributes of one item are split so that each condition stays within 4 KB', async () => {
  const handle = ({ id }, context) => {
    const each = (amount) => Object.fromEntries(ones(25).map((_, at) => [`${id}-${at}`, amount]));
    adder(context)(each(-1), each(0));
  };
  const names = ones(4).flatMap((_, order) => ones(25).map((_, at) => `o${order}-${at}`));
  const rowOf = (amount) => Object.fromEntries(names.map((name) => [name, amount]));
  const shop = await start(rowOf(1), handle);
  const fitted = [];
  shop.faults.waitBefore(TRANSACTIONS, ({ input }) =>
    fitted.push(input.TransactItems[stockAt(input)].Update.ConditionExpression.length <= 4_096),
  );
  await shop.order(ones(4));
  expect([await shop.tea(), fitted]).toEqual([{ ...Key, ...rowOf(0) }, [true, true]]);
});

test("any number of adds to one item count as one of a message's 99 writes", async () => {
  const { row } = await once({}, (add, { tx, tables }) => {
    for (let n = 0; n < 98; n++) tx.put({ TableName: tables.orders, Item: { orderId: `${n}` } });
    for (let n = 0; n < 200; n++) add({ quantity: 1 });
  });
  expect(row).toEqual({ quantity: 200 });
});

test("a duplicate's add is left out of the sum, and takes nobody's stock", async () => {
  const shop = await start({ quantity: 5 }, take, { idempotency: 'commit' });
  // The instance does not learn that o0 is done, until the batch's transaction fails on its marker.
  const copy = shop.faults.add({ ...TRANSACTIONS, times: 1 }, async ({ input }, proceed) => {
    const [{ Put }] = input.TransactItems;
    const TransactItems = [{ Put: { ...Put, Item: { ...Put.Item, token: { S: 'another' } } } }];
    await proceed({ TransactItems });
    return proceed();
  });
  await shop.order([4, 2, 3]);
  expect([(await shop.tea()).quantity, await shop.refused(), copy.hits()]).toEqual([0, {}, 1]);
});

test.each([1, 3])('a response that is lost %i times doubles nothing', async (times) => {
  const shop = await start({ quantity: 5 });
  shop.faults.loseResponse({ ...TRANSACTIONS, times });
  await shop.order(ones(5));
  expect([(await shop.tea()).quantity, await shop.refused(), shop.runs.length]).toEqual([0, {}, 5]);
});

test('a message that joins the retry of a transaction which had gone through is still written', async () => {
  const sent = latch();
  const shop = await start({ quantity: 10 }, async (order, context) => {
    if (order.id === 'o2') await sent.opened;
    take(order, context);
  });
  const sizes = [];
  shop.faults.add({ ...TRANSACTIONS, times: 1 }, async (_, proceed) => {
    await proceed();
    sent.open();
    // Lets its commit reach the queue.
    for (let turn = 0; turn < 5; turn++) await nextTurn();
    // As when the response is lost, and the SDK's retry meets the first try still under way.
    const members = { CancellationReasons: [{ Code: 'TransactionConflict' }, { Code: 'TransactionConflict' }] };
    return errorReply('dynamodb', new ServiceError('TransactionCanceledException', 'Cancelled', { members }));
  });
  shop.faults.waitBefore(TRANSACTIONS, ({ input }) => sizes.push(input.TransactItems.length));
  await shop.order([1, 2, 4]);
  // Three markers and the add, and then what was left to do.
  expect(sizes).toEqual([4, 2]);
  expect([(await shop.tea()).quantity, await shop.refused(), shop.runs.length]).toEqual([3, {}, 3]);
});

function cancel(shop, Code, times, at = stockAt) {
  return shop.faults.add({ ...TRANSACTIONS, times, when: (input) => at(input) >= 0 }, ({ input }) => {
    const CancellationReasons = input.TransactItems.map((_, n) => ({ Code: n === at(input) ? Code : 'None' }));
    const members = { CancellationReasons };
    return errorReply('dynamodb', new ServiceError('TransactionCanceledException', 'Cancelled', { members }));
  });
}

test.each([
  ['TransactionConflict', 20],
  ['ThrottlingError', 5],
])('adds stay one write through %s, and no handler runs again', async (Code, times) => {
  const shop = await start({ quantity: 10 });
  cancel(shop, Code, times);
  const trips = shop.trips();
  await shop.order(ones(10));
  expect([(await shop.tea()).quantity, trips.hits(), shop.runs.length]).toEqual([0, 1, 10]);
});

test.each([
  ['conflicts', (shop) => cancel(shop, 'TransactionConflict', 70)],
  ['throttled requests', (shop) => shop.faults.throttle({ ...TRANSACTIONS, when: () => shop.runs.length <= 3 })],
])('after too many %s the messages come back, with no attempt spent', async (_, inject) => {
  const shop = await start({ quantity: 3 });
  inject(shop);
  await shop.order(ones(3));
  expect([(await shop.tea()).quantity, await shop.refused(), shop.runs.length]).toEqual([0, {}, 6]);
});

test("one message's busy item does not send back those that share its add", async () => {
  const shop = await start({ quantity: 5 }, (order, context) => {
    take(order, context);
    context.tx.put({ TableName: context.tables.orders, Item: { orderId: order.id } });
  });
  cancel(shop, 'TransactionConflict', 70, (input) =>
    input.TransactItems.findIndex(({ Put }) => Put?.Item.orderId?.S === 'o2'),
  );
  await shop.order(ones(5));
  expect([(await shop.tea()).quantity, shop.runs.slice(5)]).toEqual([0, ['o2']]);
});

test("one message's invalid write is not blamed on those that wait with it for a throttled row", async () => {
  const shop = await start({ quantity: 5 }, (order, context) => {
    take(order, context);
    context.tx.put({ TableName: context.tables.orders, Item: { orderId: order.id } });
  });
  const codeOf = ({ Put, Update }) => {
    if (Put?.Item.orderId?.S === 'o2') return 'ValidationError';
    return Update ? 'ThrottlingError' : 'None';
  };
  shop.faults.add({ ...TRANSACTIONS, when: (input) => stockAt(input) >= 0 && shop.runs.length <= 5 }, ({ input }) => {
    const members = { CancellationReasons: input.TransactItems.map((write) => ({ Code: codeOf(write) })) };
    return errorReply('dynamodb', new ServiceError('TransactionCanceledException', 'Cancelled', { members }));
  });
  await shop.order(ones(5));
  expect([(await shop.tea()).quantity, await shop.refused()]).toEqual([
    1,
    { o2: expect.stringContaining('DynamoDB refused the write to orders (orderId "o2")') },
  ]);
});

test.each([
  ['is not a number', { other: 'many' }, 1, { other: 0 }],
  ['would pass 38 digits', { other: NumberValue.from('0.5') }, 10n ** 37n, undefined],
])('an add to what %s fails only its own message, as a mistake', async (_, tea, other, atLeast) => {
  const handle = (order, context) =>
    order.id === 'o3' ? adder(context)({ other }, atLeast, { ifConditionFails: 'skip' }) : take(order, context);
  const shop = await start({ quantity: 10, ...tea }, handle, { compensate() {} });
  await shop.order(ones(8));
  expect([(await shop.tea()).quantity, await shop.refused()]).toEqual([
    3,
    { o3: expect.stringContaining('DynamoDB refused the write to stock (sku "tea")') },
  ]);
  expect((await shop.tickets())[0].compensation).toBeUndefined();
});

test('amounts whose sum has too many digits go apart', async () => {
  const exact = await start({ quantity: -(10n ** 30n) }, ({ amount }, context) => adder(context)({ quantity: amount }));
  await exact.order(['1e30', '1e-20']);
  expect([(await exact.tea()).quantity, await exact.refused()]).toEqual([1e-20, {}]);
});

/** Reads the row, lets another writer take one, and then takes what `amountOf` says. */
const readThenTake = (amountOf) => async (_, context) => {
  const { db, tables, attempt } = context;
  const row = { TableName: tables.stock, Key };
  const { Item } = await db.send(new GetCommand(row));
  if (Item.quantity > 3 * attempt)
    await db.send(
      new UpdateCommand({ ...row, UpdateExpression: 'ADD quantity :n', ExpressionAttributeValues: { ':n': -1 } }),
    );
  adder(context)({ quantity: -amountOf(Item) }, { quantity: 0 });
};

test('an add that fitted the item as it was read has lost a race, and spends no attempt', async () => {
  const shop = await start(
    { quantity: 4 },
    readThenTake(({ quantity }) => quantity),
  );
  await shop.order([1]);
  expect([(await shop.tea()).quantity, await shop.refused(), shop.runs.length]).toEqual([0, {}, 2]);
});

test('an add that never fitted has lost no race, though the item keeps changing', async () => {
  const shop = await start(
    { quantity: 100 },
    readThenTake(() => 500),
  );
  await shop.order([1]);
  expect([Object.keys(await shop.refused()), shop.runs.length]).toEqual([['o0'], 1]);
});

test("the adds of a batch handler's entries merge too", async () => {
  const group = consumer({ group: 'stock', topic: 'T', uses: { stock: 'write' } }).on('ORDER', Order, {
    key: ({ id }) => id,
    handleBatch: (batch) => batch.map((entry) => take(entry.payload, entry)),
  });
  const shop = await startOperator([group], { rows: { stock: [{ ...Key, quantity: 10 }] } });
  const trips = shop.faults.add(TRANSACTIONS, (_, proceed) => proceed());
  for (const amount of [1, 2, 3]) await shop.send('ORDER', { id: `o${amount}`, amount });
  await shop.runUntilIdle();
  expect([(await shop.tables()).stock, trips.hits()]).toEqual([[{ ...Key, quantity: 4 }], 1]);
});

test('binary keys that read as the same text are different items', async () => {
  const group = { file: 'f.ts', tables: { t: { name: 't', existing: true, partitionKey: { name: 'id' } } } };
  const nameOf = (byte) => locateItem(group, 'Update', 't', { id: { B: Buffer.of(byte) } }).item;
  expect(nameOf(0xfe)).not.toBe(nameOf(0xff));
});

test('compensations add, once each', async () => {
  const refuse = () => {
    throw new PermanentError('No');
  };
  const compensate = ({ amount }, context) => adder(context)({ quantity: amount });
  const shop = await start({ quantity: 0 }, refuse, { compensate });
  await shop.order([0.1, 0.2, 0.4]);
  expect((await shop.tea()).quantity).toBe(0.7);
});

test.each([[{ idempotency: 'claim' }], [{ idempotency: 'commit' }], [{ ordered: { afterDeadLetter: 'pass' } }]])(
  'a replay takes what has been restocked, once for each order (%j)',
  async (options) => {
    const shop = await start({ quantity: 1 }, take, options);
    const state = async () => [(await shop.tea()).quantity, (await shop.tickets()).length];
    await shop.order([2, 2, 2, 2]);
    await shop.order([-4]);
    expect(await state()).toEqual([5, 4]);
    shop.faults.loseResponse({ ...TRANSACTIONS, times: 3 });
    await shop.replay({ selection: ALL });
    await shop.runUntilIdle();
    expect(await state()).toEqual([1, 2]);
    await shop.order([-10]);
    for (const _time of [1, 2]) await shop.replay({ selection: ALL });
    expect(await state()).toEqual([7, 0]);
  },
);

test('an order that is refused is compensated once, and those beside it are not', async () => {
  const compensate = ({ id }, { tx, tables }) =>
    tx.add({ TableName: tables.accounts, Key: { userId: id }, by: { refunds: 1 } });
  const shop = await start({ quantity: 3 }, take, { compensate });
  await shop.order([2, 2, 1]);
  await shop.replay({ selection: ALL });
  expect(await shop.tables()).toMatchObject({ stock: [{ quantity: 0 }], accounts: [{ userId: 'o1', refunds: 1 }] });
});

test('in an ordered group, the lines share a write and each keeps its order', async () => {
  const shop = await start({ quantity: 0 }, take, { ordered: true });
  const trips = shop.trips();
  for (const amount of [-2, 2])
    for (const line of 'abc') await shop.send('ORDER', { id: line + amount, amount }, { messageGroup: line });
  await shop.runUntilIdle();
  expect([(await shop.tea()).quantity, await shop.refused(), trips.hits()]).toEqual([0, {}, 2]);
});

test.each([
  [300, 50, undefined],
  [301, 0, expect.stringContaining('tx.add: 301 attributes of one item, 0 with a floor, do not fit')],
  [51, 51, expect.stringContaining('with at most 50 floors')],
])('an add to %i attributes with %i floors fits in 4 KB, or is refused on its own line', async (all, floors, cause) => {
  const each = (count, amount) => Object.fromEntries(ones(count).map((_, at) => [`n${at}`, amount]));
  // The floors get the longest placeholders.
  const by = Object.fromEntries(Object.entries(each(all, -1)).toReversed());
  const shop = await start(each(all, 1), (_, context) => adder(context)(by, each(floors, 0)));
  const lengths = [];
  shop.faults.waitBefore({ ...TRANSACTIONS, when: (input) => stockAt(input) >= 0 }, ({ input }) => {
    const { UpdateExpression, ConditionExpression = '' } = input.TransactItems[stockAt(input)].Update;
    lengths.push(UpdateExpression.length, ConditionExpression.length);
  });
  await shop.order([1]);
  expect([await shop.tea(), (await shop.refused()).o0]).toEqual([{ ...Key, ...each(all, cause ? 1 : 0) }, cause]);
  expect(lengths.filter((length) => length <= 4_096)).toHaveLength(cause ? 0 : 2);
});
