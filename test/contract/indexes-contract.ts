import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { expect, test } from 'vitest';
import { createTables } from '../../lib/local/provision.ts';
import { checkTables } from '../../lib/operations/doctor/tables.ts';
import { topologyFor } from '../support/harness.ts';
import { type BackEnd, type Differences, refusal, useBackEnd } from './aws-back-end.ts';

const INVALID = 'ValidationException';
const { topology } = topologyFor([], {
  tables: {
    orders: {
      partitionKey: 'orderId',
      indexes: {
        byUser: { partitionKey: 'userId', sortKey: { name: 'placedAt', type: 'number' } },
        byCoupon: { partitionKey: 'coupon', projection: 'keys' },
        byShop: { partitionKey: 'shop', projection: ['total', 'orderId'] },
      },
      ttlAttribute: 'expiresAt',
    },
  },
});
const TableName = topology.tables.orders.name;
const ROWS = [
  { orderId: 'a', userId: 'u1', placedAt: 10, coupon: 'TEN', shop: 's1', total: 5, note: 'fragile' },
  { orderId: 'b', userId: 'u1', placedAt: 9 },
  { orderId: 'c', userId: 'u1' },
];

/** A business table's indexes and TTL, as the settings declare them. */
export function indexesContract(start: () => Promise<BackEnd>, differences: Differences = {}): void {
  let db: DynamoDBDocument;
  let client: BackEnd['aws'];
  const { compare } = useBackEnd(start, differences, async ({ aws }) => {
    client = aws;
    db = DynamoDBDocument.from(new DynamoDB({ ...aws, maxAttempts: 1 }));
    await createTables(new DynamoDB(aws), topology, { orders: ROWS });
  });
  const ofUser = (user: string, more = {}) =>
    db.query({
      TableName,
      IndexName: 'byUser',
      KeyConditionExpression: 'userId = :user',
      ExpressionAttributeValues: { ':user': user },
      ...more,
    });
  const ids = async (user: string) => (await ofUser(user)).Items.map(({ orderId }) => orderId);
  const update = (orderId: string, UpdateExpression: string, ExpressionAttributeValues?: object) => ({
    Update: { TableName, Key: { orderId }, UpdateExpression, ExpressionAttributeValues },
  });
  const transact = (...TransactItems) => db.transactWrite({ TransactItems });

  test('an index holds whole items in the order of its sort key, and none that lacks one of its keys', async () => {
    expect((await ofUser('u1')).Items).toEqual([ROWS[1], ROWS[0]]);
    const first = await ofUser('u1', { Limit: 1, ScanIndexForward: false });
    const rest = await ofUser('u1', { ScanIndexForward: false, ExclusiveStartKey: first.LastEvaluatedKey });
    expect([first.Items, rest.Items]).toEqual([[ROWS[0]], [ROWS[1]]]);
  });

  test('a scan of an index gives what it projects', async () => {
    expect((await db.scan({ TableName, IndexName: 'byCoupon' })).Items).toEqual([{ orderId: 'a', coupon: 'TEN' }]);
    expect((await db.scan({ TableName, IndexName: 'byShop' })).Items).toEqual([{ orderId: 'a', shop: 's1', total: 5 }]);
  });

  test('a transaction adds to an index, moves within it and takes out of it', async () => {
    const put = (orderId: string) => ({ Put: { TableName, Item: { orderId, userId: 'u2', placedAt: 1 } } });
    await transact(put('moved'), put('removed'), put('deleted'));
    expect((await ids('u2')).sort()).toEqual(['deleted', 'moved', 'removed']);
    await transact(update('moved', 'SET userId = :user', { ':user': 'u3' }), update('removed', 'REMOVE placedAt'), {
      Delete: { TableName, Key: { orderId: 'deleted' } },
    });
    expect([await ids('u2'), await ids('u3')]).toEqual([[], ['moved']]);
  });

  test.each([
    ['a number', 'SET userId = :value', 7],
    ['null', 'SET userId = :value', null],
    ['empty text', 'SET userId = :value', ''],
    ['a sum', 'ADD coupon :value', 1],
    ["another attribute's number", 'SET userId = if_not_exists(placedAt, :value)', 'u9'],
  ])('a transaction that makes %s a string key of an index writes nothing', async (_, expression, value) => {
    const other = { Put: { TableName, Item: { orderId: 'beside', userId: 'u9', placedAt: 1 } } };
    const outcome = await refusal(transact(other, update('b', expression, { ':value': value })));
    expect([INVALID, 'TransactionCanceledException']).toContain(outcome);
    expect([await ids('u1'), await ids('u9')]).toEqual([['b', 'a'], []]);
  });

  test('an index that is not there, and a consistent read of one, are refused', async () => {
    await expect(ofUser('u1', { IndexName: 'byName' })).rejects.toThrow('does not have the specified index: byName');
    await expect(ofUser('u1', { ConsistentRead: true })).rejects.toThrow('Consistent reads are not supported');
  });

  compare('an index does not give attributes that it lacks', INVALID, () =>
    refusal(db.scan({ TableName, IndexName: 'byCoupon', Select: 'ALL_ATTRIBUTES' })),
  );

  test('doctor finds the table as it was declared', async () => {
    expect(await checkTables(topology, client, 'deploy')).toMatchObject([{ status: 'ok', subject: 'table orders' }]);
  });
}
