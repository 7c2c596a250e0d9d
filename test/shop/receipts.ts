import { QueryCommand } from '@aws-sdk/lib-dynamodb';
import { consumer } from 'splashdown';
import * as z from 'zod';

// The deploy test adds this consumer to the shop, for the features that the example does not use.

const Order = z.object({ orderId: z.string(), userId: z.string(), cents: z.int() });
const Statement = z.object({ statementId: z.string(), userId: z.string(), fee: z.string() });
const YEAR_2100 = 4_102_444_800;

export default consumer({
  group: 'receipts',
  topic: ['ORDER_TOPIC', 'STATEMENT_TOPIC'],
  uses: { receipts: 'write', statements: 'write' },
})
  .on({ topic: 'ORDER_TOPIC', tag: 'CREATED' }, Order, {
    key: (order) => order.orderId,
    handleBatch(batch) {
      for (const { payload, tx, tables } of batch)
        tx.put({ TableName: tables.receipts, Item: { ...payload, among: batch.length, expiresAt: YEAR_2100 } });
    },
  })
  .on({ topic: 'STATEMENT_TOPIC', tag: 'CREATED' }, Statement, {
    key: (statement) => statement.statementId,
    async handle({ statementId, userId, fee }, { db, tx, tables, now }) {
      const { Items = [] } = await db.send(
        new QueryCommand({
          TableName: tables.receipts,
          IndexName: 'byUser',
          KeyConditionExpression: 'userId = :userId AND cents < :most',
          ExpressionAttributeValues: { ':userId': userId, ':most': 110 },
        }),
      );
      const orders = Items.map(({ orderId }) => orderId);
      tx.put({ TableName: tables.statements, Item: { statementId, orders } });
      tx.add({ TableName: tables.statements, Key: { statementId: 'all' }, by: { fees: fee } });
      const aMinuteAgo = Math.floor(now() / 1_000) - 60;
      tx.put({ TableName: tables.receipts, Item: { orderId: `expired-${statementId}`, expiresAt: aMinuteAgo } });
    },
  });
