import * as z from 'zod';

/**
 * The shop's services send CREATED, CHECKOUT and SHIPPED. The group `payment` sends PAID, and `cancel` sends CANCELLED.
 * They never both do for one order: see settle.ts.
 */
export const ORDER_TOPIC = 'ORDER_TOPIC';

/** The body of every message on the order topic. A consumer picks what it needs, and tolerates the rest. */
export const Order = z.object({
  orderId: z.string(),
  userId: z.string().min(1),
  cents: z.int().nonnegative(),
  items: z.array(z.object({ sku: z.string().min(1), quantity: z.int().positive() })),
});

export type Order = z.output<typeof Order>;
