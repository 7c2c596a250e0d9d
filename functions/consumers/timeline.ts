import { consumer } from 'splashdown';
import { ORDER_TOPIC, Order } from '../shop/order.ts';

export default consumer({
  group: 'timeline',
  topic: ORDER_TOPIC,
  // A message's key is its order's ID. Messages that were sent to one of the broker's queues keep their order.
  ordered: { by: 'keys' },
  idempotency: 'commit',
  uses: { orders: 'write' },
}).on('*', Order.pick({ orderId: true }), {
  key: (order) => order.orderId,
  handle({ orderId }, { tx, tables, message }) {
    tx.update({
      TableName: tables.orders,
      Key: { orderId },
      UpdateExpression: 'SET timeline = list_append(if_not_exists(timeline, :empty), :step)',
      ExpressionAttributeValues: { ':empty': [], ':step': [message.tag] },
    });
  },
});
