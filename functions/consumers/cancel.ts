import { consumer } from 'splashdown';
import { ORDER_TOPIC, Order } from '../shop/order.ts';
import { settle } from '../shop/settle.ts';

const TIME_TO_PAY_MS = 30 * 60_000;

export default consumer({
  group: 'cancel',
  topic: [ORDER_TOPIC, 'TIMEOUT_TOPIC'],
  idempotency: 'commit',
  uses: { orders: 'write' },
  publishes: [ORDER_TOPIC, 'TIMEOUT_TOPIC'],
})
  .on('CREATED', Order, {
    key: (order) => order.orderId,
    handle(order, { tx, now }) {
      const deliverAt = now() + TIME_TO_PAY_MS;
      tx.publish({ topic: 'TIMEOUT_TOPIC', tag: 'DUE', key: order.orderId, body: order, deliverAt });
    },
  })
  // A timed message cannot be taken back, so it comes for a paid order too. It then does nothing.
  .on('DUE', Order, {
    key: (order) => order.orderId,
    handle: (order, context) => settle(order, 'cancelled', context),
  });
