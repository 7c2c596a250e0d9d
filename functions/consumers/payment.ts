import { consumer, PermanentError } from 'splashdown';
import * as z from 'zod';
import { call } from '../shop/call.ts';
import { ORDER_TOPIC, Order } from '../shop/order.ts';
import { settle } from '../shop/settle.ts';

export default consumer({
  group: 'payment',
  topic: ORDER_TOPIC,
  uses: { orders: 'write' },
  publishes: [ORDER_TOPIC],
  environment: { CARD_URL: '', PARCEL_URL: '' },
}).on('CHECKOUT', Order.extend({ paymentId: z.string() }), {
  // Not the order's ID: a customer whose card is declined tries another.
  key: (checkout) => checkout.paymentId,
  async handle({ paymentId, ...order }, context) {
    const { orderId, cents } = order;
    // This takes effect with the commit, after both steps.
    if (!(await settle(order, 'paid', context))) throw new PermanentError(`The order ${orderId} is no longer open`);

    await context.step('charge', (step) => call('CARD_URL', { paymentId, cents }, { ...context, ...step }));
    await context.step('parcel', (step) => call('PARCEL_URL', { orderId }, { ...context, ...step }));
  },
  async compensate(_, context) {
    for (const [name, service] of Object.entries({ charge: 'CARD_URL', parcel: 'PARCEL_URL' })) {
      const begun = context.steps[name];
      if (!begun) continue;
      // A step that never returned may have worked. The service finds it by its key, or refuses that key from now on.
      const undo = begun.state === 'done' ? begun.result : begun.idempotencyKey;
      await context.step(`undo ${name}`, (step) => call(service, { undo }, { ...context, ...step }));
    }
  },
});
