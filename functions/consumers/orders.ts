import { type Context, consumer, stateMachine } from 'splashdown';
import { ORDER_TOPIC, Order } from '../shop/order.ts';

const lifecycle = stateMachine({
  initial: 'created',
  moves: { created: ['paid', 'cancelled'], paid: ['shipped'], shipped: [], cancelled: [] },
});

const OrderId = Order.pick({ orderId: true });
type OrderId = Pick<Order, 'orderId'>;

/** A message that is early waits for those before it, and one that can never apply becomes a ticket. */
const moveTo = (to: keyof typeof lifecycle.moves) => ({
  key: ({ orderId }: OrderId) => orderId,
  handle({ orderId, ...details }: OrderId, { tx, tables }: Context<'orders', never, never>): void {
    tx.move(lifecycle, { TableName: tables.orders, Key: { orderId }, to, set: details });
  },
});

export default consumer({
  group: 'orders',
  topic: ORDER_TOPIC,
  idempotency: 'commit',
  uses: { orders: 'write' },
})
  .on('CREATED', Order.pick({ orderId: true, userId: true, cents: true }), moveTo('created'))
  // After `payment`, this move is made already. Money that came another way, and too late, becomes a ticket here.
  .on('PAID', OrderId, moveTo('paid'))
  .on('SHIPPED', OrderId, moveTo('shipped'));
