import { GetCommand } from '@aws-sdk/lib-dynamodb';
import type { Context } from 'splashdown';
import { ORDER_TOPIC, type Order } from './order.ts';

/**
 * Has the commit mark an open order as paid or cancelled, and announce that. Returns false if the order is not open.
 * If another message settles it between this read and the commit, nothing is written and the handler runs again.
 */
export async function settle(
  order: Order,
  status: 'paid' | 'cancelled',
  { db, tx, tables }: Pick<Context<'orders', never, typeof ORDER_TOPIC>, 'db' | 'tx' | 'tables'>,
): Promise<boolean> {
  const row = { TableName: tables.orders, Key: { orderId: order.orderId } };
  const { Item } = await db.send(new GetCommand({ ...row, ConsistentRead: true }));
  if (!Item?.status) throw new Error(`The group "orders" has not created ${order.orderId} yet`);
  if (Item.status !== 'created') return false;

  tx.update({
    ...row,
    UpdateExpression: 'SET #status = :status',
    ConditionExpression: '#status = :created',
    ExpressionAttributeNames: { '#status': 'status' },
    ExpressionAttributeValues: { ':status': status, ':created': 'created' },
  });
  tx.publish({ topic: ORDER_TOPIC, tag: status.toUpperCase(), key: order.orderId, body: order });
  return true;
}
