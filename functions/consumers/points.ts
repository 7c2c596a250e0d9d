import { consumer } from 'splashdown';
import * as z from 'zod';

const OrderPaid = z.object({ orderId: z.string(), userId: z.string(), cents: z.int() });

export default consumer({
  group: 'points',
  topic: 'ORDER_TOPIC',
  idempotency: 'commit',
  uses: { accounts: 'write' },
  publishes: ['POINTS_TOPIC'],
}).on('PAID', OrderPaid, {
  key: (order) => order.orderId,
  handle(order, { tx, tables }) {
    tx.add({ TableName: tables.accounts, Key: { userId: order.userId }, by: { points: order.cents } });
    tx.publish({
      topic: 'POINTS_TOPIC',
      tag: 'EARNED',
      key: order.orderId,
      body: { orderId: order.orderId, userId: order.userId, points: order.cents },
    });
  },
});
