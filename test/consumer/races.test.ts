import { GetItemCommand } from '@aws-sdk/client-dynamodb';
import { BatchGetCommand, GetCommand, QueryCommand, ScanCommand, TransactGetCommand } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import { consumer } from '../../lib/index.ts';
import { startOperator } from '../operations/operator.ts';
import { Paid } from '../support/groups.ts';
import { START } from '../support/harness.ts';

const Key = { sku: 'tea' };
const get = async (db, TableName, more = {}) =>
  (await db.send(new GetCommand({ TableName, Key, ConsistentRead: true, ...more }))).Item;

/** Optimistic locking: each order reads the row, and writes it back if its version is the same. */
async function start({
  read = get,
  condition = {},
  rows = [{ ...Key, v: 0, box: { size: 1, tags: new Set(['a', 'b']) } }],
  meddle = (_) => {},
  ...options
} = {}) {
  const runs = [];
  const group = consumer({ group: 'stock', topic: 'T', uses: { stock: 'write' }, retry: { max: 0 }, ...options }).on(
    'PAID',
    Paid,
    {
      key: ({ orderId }) => orderId,
      async handle(order, { db, tx, tables }) {
        runs.push(order.cents++);
        const item = (await read(db, tables.stock)) ?? { v: 0 };
        await meddle(shop);
        const ExpressionAttributeValues = { ':v': item.v++ };
        if (item.box?.size) item.box.size++;
        tx.put({
          TableName: tables.stock,
          Item: { ...item, ...Key },
          ConditionExpression: 'attribute_not_exists(sku) OR #version = :v',
          ExpressionAttributeNames: { '#version': 'v' },
          ExpressionAttributeValues,
          ...condition,
        });
      },
    },
  );
  const shop = await startOperator([group], { rows: { stock: rows } });
  return { ...shop, runs, version: async () => (await shop.tables()).stock[0].v };
}

test.each([
  ['claim', 10],
  ['claim', 100],
  ['commit', 100],
])(
  'in %s mode, %i orders for one row are all handled, each in about two runs',
  async (idempotency, orders) => {
    const shop = await start({ idempotency });
    await shop.order(orders);
    await shop.runUntilIdle();
    expect([await shop.version(), await shop.held()]).toEqual([orders, []]);
    expect(shop.runs.length).toBeLessThanOrEqual(3 * orders);
    // No run sees what an earlier one did to the payload.
    expect(new Set(shop.runs)).toEqual(new Set([10]));
    expect((await shop.stores.groupStates.get('stock')).outages).toEqual([]);
  },
  60_000,
);

test('orders that each lock two of four rows are all handled, in few runs', async () => {
  let runs = 0;
  const group = consumer({ group: 'stock', topic: 'T', uses: { stock: 'write' }, retry: { max: 0 } }).on('PAID', Paid, {
    key: ({ orderId }) => orderId,
    async handle({ orderId }, { db, tx, tables }) {
      runs++;
      for (const offset of [0, 1]) {
        const Key = { sku: `s${(Number(orderId.slice(1)) + offset) % 4}` };
        const { v } = await get(db, tables.stock, { Key });
        tx.put({
          TableName: tables.stock,
          Item: { ...Key, v: v + 1 },
          ConditionExpression: 'v = :v',
          ExpressionAttributeValues: { ':v': v },
        });
      }
    },
  });
  const shop = await startOperator([group], { rows: { stock: [0, 1, 2, 3].map((at) => ({ sku: `s${at}`, v: 0 })) } });
  await shop.order(40);
  await shop.runUntilIdle();
  expect([(await shop.tables()).stock.map(({ v }) => v), await shop.held()]).toEqual([[20, 20, 20, 20], []]);
  expect(runs).toBeLessThanOrEqual(160);
}, 60_000);

const query = { KeyConditionExpression: 'sku = :sku', ExpressionAttributeValues: { ':sku': 'tea' } };
const READS = {
  'a projection': (db, table) =>
    get(db, table, { ProjectionExpression: '#v', ExpressionAttributeNames: { '#v': 'v' } }),
  'a query': async (db, TableName) => (await db.send(new QueryCommand({ TableName, ...query }))).Items[0],
  'a query that leaves out the key': async (db, TableName) =>
    (await db.send(new QueryCommand({ TableName, ...query, ProjectionExpression: 'v' }))).Items[0],
  'a scan': async (db, TableName) => (await db.send(new ScanCommand({ TableName }))).Items[0],
  'a batch': async (db, table) =>
    (await db.send(new BatchGetCommand({ RequestItems: { [table]: { Keys: [Key] } } }))).Responses[table][0],
  'a transaction': async (db, TableName) =>
    (await db.send(new TransactGetCommand({ TransactItems: [{ Get: { TableName, Key } }] }))).Responses[0].Item,
  'a plain command': async (db, TableName) => ({
    v: Number((await db.send(new GetItemCommand({ TableName, Key: { sku: { S: 'tea' } } }))).Item.v.N),
  }),
};

test.each(Object.keys(READS))('a race is recognised after a read by %s', async (kind) => {
  const shop = await start({ read: READS[kind] });
  await shop.order(3);
  expect([await shop.version(), await shop.held()]).toEqual([3, []]);
});

test.each([
  ['get', get],
  ['batch', READS['a batch']],
])('so is a race to create a row that a %s did not find', async (_, read) => {
  const shop = await start({ read, rows: [] });
  await shop.order(3);
  expect([await shop.version(), await shop.held()]).toEqual([3, []]);
});

const change =
  (expression) =>
  ({ stores, topology }) =>
    stores.table.write([
      {
        Update: {
          TableName: topology.tables.stock.name,
          Key: { sku: { S: 'tea' } },
          UpdateExpression: expression,
          ExpressionAttributeValues: { ':one': { N: '1' } },
        },
      },
    ]);

test.each([
  ['on an item that has not changed', {}],
  ['while other attributes change', { meddle: change('ADD views :one') }],
  ['on an attribute that was not read', { read: READS['a projection'] }],
  ['on a map that was read in part', { read: (db, table) => get(db, table, { ProjectionExpression: 'v, box.tags' }) }],
  ['on an item that was not read', { read: () => undefined, meddle: change('ADD v :one') }],
])('a condition that is simply false, %s, takes its levels', async (_, options) => {
  const condition = { ConditionExpression: '#version < :v AND attribute_not_exists(box)' };
  const shop = await start({ ...options, condition, retry: { max: 2 } });
  await shop.order(1);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ failure: { reason: 'exhausted', at: START + 70_000 } }]);
  expect(shop.runs).toHaveLength(3);
});

test('a message that keeps losing to another system runs again five times, then backs off, and spends nothing', async () => {
  let busy = true;
  const shop = await start({ meddle: (shop) => busy && change('ADD v :one')(shop) });
  await shop.order(1);
  expect(shop.runs).toHaveLength(6);
  busy = false;
  await shop.runUntilIdle();
  expect([await shop.version(), await shop.held(), await shop.markers()]).toMatchObject([7, [], [{ spent: 0 }]]);
});

test('the turn of an instance that died holds the others up only for its lease', async () => {
  const shop = await start();
  shop.faults.add({ action: 'DeleteItem', times: 1 }, () => shop.platformFor('test-dev-group-stock').exit());
  await shop.order(2);
  await shop.order(4);
  await shop.runUntilIdle();
  expect([await shop.version(), await shop.held()]).toEqual([4, []]);
});
