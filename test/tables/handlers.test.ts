import { QueryCommand, ScanCommand } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer, stateMachine } from '../../lib/index.ts';
import { createDocumentClient } from '../../lib/store/document-client.ts';
import { invoke } from '../../lib/testing/index.ts';
import { temporaryFolder } from '../support/cli.ts';
import { points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

const tables = {
  accounts: { partitionKey: 'userId' },
  orders: {
    partitionKey: 'orderId',
    indexes: { byUser: { partitionKey: 'userId', sortKey: { name: 'placedAt', type: 'number' as const } } },
    ttlAttribute: 'expiresAt',
  },
};
const NOW = START / 1_000;
const options = { uses: { accounts: 'write', orders: 'write' }, retry: { max: 1 } } as const;

/** A1 does `act`, in a batch with a message that only earns points. */
async function run(act) {
  const group = points(options, ({ orderId }, context) => orderId === 'A1' && act(context, context.tables.orders));
  const shop = await startHarness([group], { tables, rows: { orders: [{ orderId: 'old', placedAt: 1 }] } });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.send('PAID', { orderId: 'B1', userId: 'u2', cents: 1 });
  await shop.runUntilIdle();
  const [ticket] = await shop.tickets();
  return { failure: ticket?.failure, total: await totalPoints(shop), orders: (await shop.tables()).orders };
}

const put =
  (more) =>
  ({ tx }, TableName) =>
    tx.put({ TableName, Item: { orderId: 'A1', ...more } });
const update =
  (UpdateExpression, value, names?) =>
  ({ tx }, TableName) =>
    tx.update({
      TableName,
      Key: { orderId: 'old' },
      UpdateExpression,
      ExpressionAttributeNames: names,
      ExpressionAttributeValues: { ':value': value },
    });
const move =
  (set) =>
  ({ tx }, TableName) =>
    tx.move(stateMachine({ initial: 'NEW', moves: { NEW: [] } }), {
      TableName,
      Key: { orderId: 'A1' },
      to: 'NEW',
      set,
    });

test.each([
  ['userId is not text, but it is a key of the index byUser', put({ userId: 7 })],
  ['userId is null, but it is a key of the index byUser. To keep an item out', put({ userId: null })],
  ['userId is empty', update('set a = :value,#u=:value remove b', '', { '#u': 'userId' })],
  ['userId has more than 2048 bytes', put({ userId: '中'.repeat(683) })],
  ['placedAt is not a number', update('SET placedAt = if_not_exists(placedAt, :value)', new Date(START))],
  ['placedAt is not a number', move({ placedAt: '1' })],
  [`expiresAt is ${START}, which looks like milliseconds`, put({ expiresAt: START })],
  ['expiresAt is text or a Date', update('REMOVE a SET expiresAt = :value', new Date(START))],
  ['expiresAt is 3600, which looks like a duration', put({ expiresAt: 3_600 })],
])('%s: the message gets a ticket, and its neighbour commits', async (cause, act) => {
  const { failure, total, orders } = await run(act);
  expect(failure.error.message).toContain(`tx writes to orders: ${cause}`);
  expect([total, orders]).toEqual([1, [{ orderId: 'old', placedAt: 1 }]]);
});

test.each([
  ['no index key', put({ userId: undefined, expiresAt: NOW + 60 })],
  ['no expiry', put({ expiresAt: null })],
  ['an expiry of 0', put({ expiresAt: 0 })],
  ['an expiry that is extended', update('SET expiresAt = if_not_exists(placedAt, :value) + :value', 3_600)],
  ['an expiry that is a sum', update('SET expiresAt = :value + placedAt', 3_600)],
  ['another attribute with a like name', update('SET old_userId = :value', null)],
])('a write with %s commits', async (_, act) => {
  expect(await run(act)).toMatchObject({ failure: undefined, total: 11 });
});

test('an index key that only DynamoDB can judge fails its own message alone', async () => {
  const { failure, total } = await run(update('SET userId = if_not_exists(placedAt, :value)', 'u1'));
  expect([failure.error.message, total]).toEqual([
    expect.stringMatching(/refused the write to orders .*secondary index key/),
    1,
  ]);
});

test.each([
  [{ IndexName: 'byShop' }, /specified index: byShop. Declare it .* splashdown.config.ts.* has: byUser/],
  [{ IndexName: 'byUser', ConsistentRead: true }, /Consistent reads are not supported.* get each item from the table/],
])('a read with %j fails with advice', async (input, advice) => {
  const { failure } = await run(({ db }, TableName) => db.send(new ScanCommand({ TableName, ...input })));
  expect(failure.error.message).toMatch(advice);
});

test('an item can be read for two days past its expiry, and then leaves its table and its index', async () => {
  const row = (orderId, expiresAt) => ({ orderId, userId: 'u1', placedAt: 1, expiresAt });
  const orders = [
    row('due', NOW + 3_600),
    row('extended', NOW),
    row('kept', NOW),
    row('never', 0),
    row('past', NOW - 1e6),
  ];
  const group = points(options, (_, { tx, tables: { orders: TableName } }) => {
    tx.put({ TableName, Item: row('extended', NOW + 30 * 86_400) });
    tx.update({ TableName, Key: { orderId: 'kept' }, UpdateExpression: 'REMOVE expiresAt' });
  });
  const shop = await startHarness([group], { tables, rows: { orders } });
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  const db = createDocumentClient(shop.embedded.aws);
  async function leftAfter(hours: number) {
    shop.clock.advanceTo(START + hours * 3_600_000);
    const { Items } = await db.send(
      new ScanCommand({ TableName: shop.topology.tables.orders.name, IndexName: 'byUser' }),
    );
    const left = (await shop.tables()).orders.map(({ orderId }) => orderId);
    expect(Items.map(({ orderId }) => orderId).sort()).toEqual(left);
    return left.join(' ');
  }
  expect(await leftAfter(47)).toBe('due extended kept never past');
  expect(await leftAfter(48)).toBe('due extended kept never');
  expect(await leftAfter(49)).toBe('extended kept never');
  expect(await leftAfter(32 * 24)).toBe('kept never');
});

test("a test's handler queries an index of one of existingTables", async () => {
  const dev = { brokers: { main: { endpoints: ['127.0.0.1:1'] } }, existingTables: { orders: 'legacy-orders' } };
  const root = await temporaryFolder({
    'splashdown.config.ts': `export default ${JSON.stringify({ name: 'shop', tables, stages: { dev } })};`,
  });
  const closing = consumer({ group: 'closing', topic: 'USERS', uses: { orders: 'write' } }).on('CLOSED', z.string(), {
    key: (userId) => userId,
    async handle(userId, { db, tx, tables: { orders: TableName } }) {
      const query = { KeyConditionExpression: 'userId = :id', ExpressionAttributeValues: { ':id': userId } };
      const { Items } = await db.send(new QueryCommand({ TableName, IndexName: 'byUser', ...query }));
      for (const { orderId } of Items) tx.delete({ TableName, Key: { orderId } });
    },
  });
  const orders = ['u1', 'u2', 'u1'].map((userId, at) => ({ orderId: `A${at}`, userId, placedAt: at }));
  const result = await invoke(closing, { root, data: 'u1', rows: { orders } });
  expect(result.tables.orders).toEqual([orders[1]]);
});
