import * as z from 'zod';
import type { Context } from '../../lib/lambda/consumer/context.ts';
import { type ConsumerOptions, consumer } from '../../lib/lambda/consumer/definition.ts';
import type { Harness } from './harness.ts';

export const Paid = z.object({ orderId: z.string(), userId: z.string().default('u1'), cents: z.int().default(10) });
type Paid = z.output<typeof Paid>;

/** A group that adds points through `tx`, and then runs `then`, which may hang or throw. */
export function points(
  options: Partial<ConsumerOptions> = {},
  then: (order: Paid, context: Context) => unknown = () => {},
  compensate?: (order: Paid, context: Context) => unknown,
) {
  return consumer({ group: 'points', topic: 'ORDERS', uses: { accounts: 'write' }, ...options }).on('PAID', Paid, {
    key: (order) => order.orderId,
    handle(order, context) {
      context.tx.update({
        TableName: context.tables.accounts,
        Key: { userId: order.userId },
        UpdateExpression: 'ADD points :earned',
        ExpressionAttributeValues: { ':earned': order.cents },
      });
      return then(order, context);
    },
    compensate,
  });
}

export async function totalPoints(harness: Harness) {
  return (await harness.tables()).accounts.reduce((sum, row) => sum + (row.points as number), 0);
}

export function fail(message = 'boom'): never {
  throw new Error(message);
}

/** A promise that a test settles by hand. */
export function latch<T = void>() {
  let open!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const opened = new Promise<T>((resolve, refuse) => {
    open = resolve;
    reject = refuse;
  });
  return { opened, open, reject };
}

/** An ordered group that appends steps such as `A1` to the row of their first letter, and then runs `then`. */
export function journal(
  options: Partial<ConsumerOptions> = {},
  then: (step: string, context: Context) => unknown = () => {},
) {
  const group = consumer({ group: 'journal', topic: 'STEPS', ordered: true, uses: { orders: 'write' }, ...options });
  return group.on('STEP', z.object({ step: z.string() }), {
    key: ({ step }) => step,
    handle({ step }, context) {
      context.tx.update({
        TableName: context.tables.orders,
        Key: { orderId: step[0] },
        UpdateExpression: 'SET steps = list_append(if_not_exists(steps, :none), :step)',
        ExpressionAttributeValues: { ':none': [], ':step': [step] },
      });
      return then(step, context);
    },
  });
}
