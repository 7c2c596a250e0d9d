import { consumer } from 'splashdown';
import { ORDER_TOPIC, Order } from '../shop/order.ts';

const Items = Order.pick({ orderId: true, items: true });

export default consumer({
  group: 'inventory',
  topic: ORDER_TOPIC,
  idempotency: 'commit',
  uses: { stock: 'write', orders: 'write' },
})
  .on('CREATED', Items, {
    key: (order) => order.orderId,
    handle({ orderId, items }, { tx, tables }) {
      for (const { sku, quantity } of items) {
        tx.add(
          { TableName: tables.stock, Key: { sku }, by: { quantity: -quantity }, atLeast: { quantity: 0 } },
          { ifConditionFails: 'permanent', because: `Not enough "${sku}" in stock` },
        );
      }
      tx.update(
        {
          TableName: tables.orders,
          Key: { orderId },
          UpdateExpression: 'SET tookStock = :yes',
          ConditionExpression: '#status <> :cancelled',
          ExpressionAttributeNames: { '#status': 'status' },
          ExpressionAttributeValues: { ':yes': true, ':cancelled': 'cancelled' },
        },
        { ifConditionFails: 'skip', because: 'The order is cancelled already' },
      );
    },
  })
  // The order is marked as cancelled before this is sent. So if it has taken no stock by now, it never will.
  .on('CANCELLED', Items, {
    key: (order) => order.orderId,
    handle({ orderId, items }, { tx, tables }) {
      for (const { sku, quantity } of items) tx.add({ TableName: tables.stock, Key: { sku }, by: { quantity } });
      tx.check(
        { TableName: tables.orders, Key: { orderId }, ConditionExpression: 'attribute_exists(tookStock)' },
        { ifConditionFails: 'skip', because: 'The order took no stock' },
      );
    },
  });
