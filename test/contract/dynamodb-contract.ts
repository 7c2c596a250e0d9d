import { randomUUID } from 'node:crypto';
import { DynamoDB, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { expect, test } from 'vitest';
import { type BackEnd, type Differences, refusal, useBackEnd } from './aws-back-end.ts';

const TableName = 'contract';
const KB = 1_024;
const INVALID = 'ValidationException';
const CONDITION_FAILED = 'ConditionalCheckFailedException';
const CANCELLED = 'TransactionCanceledException';
const RETURN_OLD = { ReturnValuesOnConditionCheckFailure: 'ALL_OLD' } as const;

const at = (pk, sk = '0') => ({ TableName, Key: marshall({ pk, sk }) });
const item = (pk, more = {}) => ({ TableName, Item: marshall({ pk, sk: '0', ...more }) });
const claim = (pk, more = {}) => ({ ...item(pk, more), ConditionExpression: 'attribute_not_exists(pk)' });
const values = (plain) => ({ ExpressionAttributeValues: marshall(plain) });
const add = (pk, n = 1) => ({ ...at(pk), UpdateExpression: 'ADD n :n', ...values({ ':n': n }) });
const keySchema = (hash, range) => [
  { AttributeName: hash, KeyType: 'HASH' as const },
  { AttributeName: range, KeyType: 'RANGE' as const },
];
const fifty = (call) => Promise.all(Array.from({ length: 50 }, (_, index) => refusal(call(index))));
const count = (outcomes, name) => outcomes.filter((outcome) => outcome === name).length;

export function dynamoDbContract(start: () => Promise<BackEnd>, differences: Differences = {}): void {
  let db: DynamoDB;
  const { compare } = useBackEnd(start, differences, async ({ aws }) => {
    db = new DynamoDB({ ...aws, maxAttempts: 1 });
    const types = Object.entries({ pk: 'S', sk: 'S', list: 'S', due: 'N' } as const);
    const Projection = { ProjectionType: 'INCLUDE' as const, NonKeyAttributes: ['summary'] };
    await db.createTable({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: types.map(([AttributeName, AttributeType]) => ({ AttributeName, AttributeType })),
      KeySchema: keySchema('pk', 'sk'),
      GlobalSecondaryIndexes: [{ IndexName: 'byDue', KeySchema: keySchema('list', 'due'), Projection }],
    });
    await waitUntilTableExists({ client: db, minDelay: 0.1, maxWaitTime: 60 }, { TableName });
  });

  const put = (pk, more = {}) => db.putItem(item(pk, more));
  const transact = (TransactItems, more = {}) => db.transactWriteItems({ TransactItems, ...more });
  const reasons = (items) => transact(items).catch((error) => error.CancellationReasons);
  const listed = (list, more = {}) =>
    db.query({
      TableName,
      IndexName: 'byDue',
      KeyConditionExpression: '#list = :list',
      ExpressionAttributeNames: { '#list': 'list' },
      ...values({ ':list': list }),
      ...more,
    });
  async function get(pk) {
    const { Item } = await db.getItem({ ...at(pk), ConsistentRead: true });
    return Item && unmarshall(Item);
  }

  test('an update and a delete obey their conditions', async () => {
    await put('versioned', { v: 1 });
    const when = (v) => ({ ...at('versioned'), ConditionExpression: 'v = :v', ...values({ ':v': v }) });
    const UpdateExpression = 'SET v = v + :v, w = if_not_exists(w, :v)';
    const { Attributes } = await db.updateItem({ ...when(1), UpdateExpression, ReturnValues: 'ALL_NEW' });
    expect(unmarshall(Attributes)).toMatchObject({ v: 2, w: 1 });
    expect(await refusal(db.deleteItem(when(1)))).toBe(CONDITION_FAILED);
    await db.deleteItem(when(2));
    expect(await get('versioned')).toBeUndefined();
  });

  test('a sum is exact, or refused past 38 digits', async () => {
    const add = (N) =>
      db.updateItem({
        ...at('long sum'),
        UpdateExpression: 'ADD amount :n',
        ExpressionAttributeValues: { ':n': { N } },
        ReturnValues: 'ALL_NEW',
      });
    await add(`${'1'.repeat(36)}.98`);
    expect(await refusal(add('0.001'))).toBe('ValidationException');
    expect((await add('0.01')).Attributes.amount.N).toBe(`${'1'.repeat(36)}.99`);
  });

  test('a failed condition returns the item in its way, if asked', async () => {
    await put('old', { v: 7 });
    const blocked = { ...at('old'), ConditionExpression: 'attribute_not_exists(pk)', ...RETURN_OLD };
    const failure = { name: CONDITION_FAILED, Item: item('old', { v: 7 }).Item };
    await expect(db.putItem({ ...claim('old'), ...RETURN_OLD })).rejects.toMatchObject(failure);
    await expect(db.updateItem({ ...blocked, UpdateExpression: 'REMOVE v' })).rejects.toMatchObject(failure);
    await expect(db.deleteItem(blocked)).rejects.toMatchObject(failure);
    expect((await db.putItem(claim('old')).catch((error) => error)).Item).toBeUndefined();
  });

  test('of 50 conditional puts, one wins', async () => {
    const outcomes = await fifty((index) => db.putItem(claim('race', { index })));
    expect(count(outcomes, CONDITION_FAILED)).toBe(49);
    expect(await get('race')).toMatchObject({ index: outcomes.indexOf('accepted') });
  });

  test('of 50 take-overs of a lease, one wins', async () => {
    await put('lease', { ends: 1 });
    const outcomes = await fifty((index) =>
      db.updateItem({
        ...at('lease'),
        UpdateExpression: 'SET ends = :ends, holder = :holder',
        ConditionExpression: 'attribute_not_exists(pk) OR ends < :now',
        ...values({ ':ends': 100, ':holder': index, ':now': 50 }),
      }),
    );
    expect(count(outcomes, CONDITION_FAILED)).toBe(49);
    expect(await get('lease')).toMatchObject({ holder: outcomes.indexOf('accepted') });
  });

  test('50 additions at once lose nothing', async () => {
    await fifty(() => db.updateItem(add('sum')));
    expect(await get('sum')).toMatchObject({ n: 50 });
  });

  test('a transaction puts, updates, deletes and checks', async () => {
    await Promise.all([put('t-delete'), put('t-check')]);
    await transact([
      { Put: claim('t-put') },
      { Update: add('t-update') },
      { Delete: at('t-delete') },
      { ConditionCheck: { ...at('t-check'), ConditionExpression: 'attribute_exists(pk)' } },
    ]);
    expect(await Promise.all(['t-put', 't-update', 't-delete', 't-check'].map(get))).toMatchObject([
      { pk: 't-put' },
      { n: 1 },
      undefined,
      { pk: 't-check' },
    ]);
  });

  test('a cancelled transaction gives each reason in its place, and leaves nothing, in an index either', async () => {
    await Promise.all([put('x', { v: 1 }), put('y', { v: 2 })]);
    const found = await reasons([
      { Update: add('undone') },
      { Put: { ...claim('x'), ...RETURN_OLD } },
      { Put: claim('unlisted', { list: 'undone', due: 1 }) },
      { ConditionCheck: { ...at('y'), ConditionExpression: 'attribute_not_exists(pk)', ...RETURN_OLD } },
    ]);
    expect(found.map(({ Code, Item }) => [Code, Item?.v.N])).toEqual([
      ['None', undefined],
      ['ConditionalCheckFailed', '1'],
      ['None', undefined],
      ['ConditionalCheckFailed', '2'],
    ]);
    expect([await get('undone'), await get('unlisted'), (await listed('undone')).Count]).toEqual([
      undefined,
      undefined,
      0,
    ]);
  });

  test('an update that the stored item makes invalid cancels its transaction', async () => {
    await put('text', { n: 'not a number' });
    expect(await reasons([{ Put: claim('beside-text') }, { Update: add('text') }])).toMatchObject([
      { Code: 'None' },
      { Code: 'ValidationError' },
    ]);
    expect(await get('beside-text')).toBeUndefined();
  });

  test('a transaction has one action per item, at most 100, and 4 MB', async () => {
    const puts = (length, more) => Array.from({ length }, (_, index) => ({ Put: item(`many${index}`, more) }));
    expect(await refusal(transact([{ Put: claim('twice') }, { Update: add('twice') }]))).toBe(INVALID);
    expect(await refusal(transact(puts(101, {})))).toBe(INVALID);
    expect(await refusal(transact(puts(11, { v: 'x'.repeat(390 * KB) })))).toBe(INVALID);
    expect(await get('many0')).toBeUndefined();
    expect(await refusal(transact(puts(100, {})))).toBe('accepted');
  });

  test('a request token applies a transaction once, and refuses other parameters', async () => {
    const token = { ClientRequestToken: randomUUID() };
    await transact([{ Update: add('token') }], token);
    await transact([{ Update: add('token') }], token);
    expect(await refusal(transact([{ Update: add('token', 2) }], token))).toBe('IdempotentParameterMismatchException');
    expect(await refusal(transact([{ Update: add('token') }], { ClientRequestToken: 'x'.repeat(37) }))).toBe(INVALID);
    expect(await get('token')).toMatchObject({ n: 1 });
  });

  test('of 50 transactions and puts on one key, one wins', async () => {
    const outcomes = await fifty((index) =>
      index % 2 ? db.putItem(claim('mixed')) : transact([{ Update: add('effect') }, { Put: claim('mixed') }]),
    );
    expect(count(outcomes, CONDITION_FAILED) + count(outcomes, CANCELLED)).toBe(49);
    expect((await get('effect'))?.n).toBe(outcomes.indexOf('accepted') % 2 ? undefined : 1);
  });

  test("a cancelled transaction is never seen, and undoes nobody else's write", async () => {
    await put('blocker');
    const seen = [];
    await fifty(async (index) => {
      if (index % 2) await transact([{ Update: add('shared', 1_000) }, { Put: claim('blocker') }]);
      await db.updateItem(add('shared'));
      seen.push((await get('shared')).n);
    });
    expect(Math.max(...seen)).toBe(25);
    expect(await get('shared')).toMatchObject({ n: 25 });
  });

  test('batches and transactions read what a batch wrote', async () => {
    const requests = ['b1', 'b2'].map((pk) => ({ PutRequest: { Item: item(pk).Item } }));
    await db.batchWriteItem({ RequestItems: { [TableName]: requests } });
    const batch = await db.batchGetItem({ RequestItems: { [TableName]: { Keys: [at('b1').Key, at('b3').Key] } } });
    const together = await db.transactGetItems({ TransactItems: [{ Get: at('b3') }, { Get: at('b2') }] });
    expect(batch.Responses[TableName]).toEqual([item('b1').Item]);
    expect(together.Responses.map(({ Item }) => Item)).toEqual([undefined, item('b2').Item]);
  });

  test('a query keeps to its range, in both directions and across pages', async () => {
    for (const sk of ['a', 'b', 'bb', 'c', 'd']) await put('range', { sk });
    async function sortKeys(condition, bounds, ScanIndexForward) {
      const query = { TableName, KeyConditionExpression: `pk = :pk AND ${condition}`, ScanIndexForward, Limit: 2 };
      const found = [];
      let ExclusiveStartKey: object;
      do {
        const page = await db.query({ ...query, ...values({ ':pk': 'range', ...bounds }), ExclusiveStartKey });
        found.push(...page.Items.map(({ sk }) => sk.S));
        ExclusiveStartKey = page.LastEvaluatedKey;
      } while (ExclusiveStartKey);
      return found;
    }
    for (const [condition, expected, more] of [
      ['sk = :b', ['b']],
      ['sk < :b', ['a']],
      ['sk <= :b', ['a', 'b']],
      ['sk > :b', ['bb', 'c', 'd']],
      ['sk >= :b', ['b', 'bb', 'c', 'd']],
      ['begins_with(sk, :b)', ['b', 'bb']],
      ['sk BETWEEN :b AND :c', ['b', 'bb', 'c'], { ':c': 'c' }],
    ]) {
      expect(await sortKeys(condition, { ':b': 'b', ...more }, true), condition).toEqual(expected);
      expect(await sortKeys(condition, { ':b': 'b', ...more }, false), condition).toEqual(expected.toReversed());
    }
  });

  test('a scan finds each item once, across pages', async () => {
    for (let index = 0; index < 7; index++) await put(`scanned${index}`, { scanned: index });
    const found = [];
    let ExclusiveStartKey: object;
    do {
      const page = await db.scan({
        TableName,
        FilterExpression: 'attribute_exists(scanned)',
        Limit: 9,
        ExclusiveStartKey,
      });
      found.push(...page.Items.map(({ scanned }) => Number(scanned.N)));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
    expect(found.sort()).toEqual([0, 1, 2, 3, 4, 5, 6]);
  });

  test('an index is ordered, projected and sparse', async () => {
    for (const due of [10, 2, 33]) await put(`due${due}`, { list: 'due', due, summary: 's', hidden: 'h' });
    const first = await listed('due', { Limit: 2 });
    const second = await listed('due', { ExclusiveStartKey: first.LastEvaluatedKey });
    expect([...first.Items, ...second.Items].map((found) => unmarshall(found))).toEqual(
      [2, 10, 33].map((due) => ({ pk: `due${due}`, sk: '0', list: 'due', due, summary: 's' })),
    );
    await db.updateItem({ ...at('due2'), UpdateExpression: 'REMOVE due' });
    expect((await listed('due')).Count).toBe(2);
    expect(await refusal(listed('due', { ConsistentRead: true }))).toBe(INVALID);
  });

  test('a reserved word and an unused value are refused', async () => {
    expect(await refusal(db.updateItem({ ...add('word'), UpdateExpression: 'SET status = :n' }))).toBe(INVALID);
    expect(await refusal(db.updateItem({ ...add('word'), ...values({ ':n': 1, ':unused': 1 }) }))).toBe(INVALID);
  });

  test('an item has at most 400 KB of UTF-8, after an update too', async () => {
    await put('big', { v: 'x'.repeat(399 * KB) });
    expect(await refusal(put('big', { v: 'x'.repeat(401 * KB) }))).toBe(INVALID);
    expect(await refusal(put('big', { v: '中'.repeat(140 * KB) }))).toBe(INVALID);
    const grow = { ...at('big'), UpdateExpression: 'SET w = :w', ...values({ ':w': '中'.repeat(KB / 2) }) };
    expect(await refusal(db.updateItem(grow))).toBe(INVALID);
    expect(Object.keys(await get('big')).sort()).toEqual(['pk', 'sk', 'v']);
  });

  test('a key is not empty, and has at most 2,048 or 1,024 bytes', async () => {
    for (const key of [{ pk: '' }, { pk: 'k'.repeat(2_049) }, { sk: '中'.repeat(342) }]) {
      expect(await refusal(put('key', key))).toBe(INVALID);
    }
  });

  test("an index's key is not empty", async () => {
    expect(await refusal(put('index-key', { list: '', due: 1 }))).toBe(INVALID);
  });

  compare("an index's key has at most 2,048 bytes", { put: INVALID, storedBytes: 0 }, async () => ({
    put: await refusal(put('long-index-key', { list: '中'.repeat(683), due: 1 })),
    storedBytes: Buffer.byteLength((await get('long-index-key'))?.list ?? ''),
  }));

  test('a table that does not exist is named as the cause', async () => {
    const stray = { ...item('x'), TableName: 'missing' };
    expect(await refusal(db.putItem(stray))).toBe('ResourceNotFoundException');
    expect(await refusal(transact([{ Put: stray }]))).toBe('ResourceNotFoundException');
  });

  test('TTL can be switched on', async () => {
    await db.updateTimeToLive({ TableName, TimeToLiveSpecification: { Enabled: true, AttributeName: 'expiresAt' } });
    expect((await db.describeTimeToLive({ TableName })).TimeToLiveDescription).toEqual({
      TimeToLiveStatus: 'ENABLED',
      AttributeName: 'expiresAt',
    });
  });
}
