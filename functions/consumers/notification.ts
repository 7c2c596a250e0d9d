import { consumer } from 'splashdown';
import * as z from 'zod';
import { call } from '../shop/call.ts';
import { ORDER_TOPIC, Order } from '../shop/order.ts';

const PointsEarned = z.object({ orderId: z.string(), userId: z.string(), points: z.int() });

export default consumer({
  group: 'notification',
  topic: [ORDER_TOPIC, 'POINTS_TOPIC'],
  // Each stage names its own service, under groups.notification.environment in the settings.
  environment: { NOTIFICATION_URL: '' },
})
  .on('SHIPPED', Order.pick({ orderId: true, userId: true }), {
    key: (order) => order.orderId,
    handle: ({ orderId, userId }, context) =>
      call('NOTIFICATION_URL', { userId, text: `Your order ${orderId} is on its way.` }, context),
  })
  .on('EARNED', PointsEarned, {
    key: (earned) => earned.orderId,
    handle: ({ orderId, userId, points }, context) =>
      call('NOTIFICATION_URL', { userId, text: `Your order ${orderId} earned ${points} points.` }, context),
  });
