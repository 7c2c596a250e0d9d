import type { NumberValue } from '@aws-sdk/lib-dynamodb';
import { consumer, type Step, type Steps } from 'splashdown';
import * as z from 'zod';

// Never run. Each line under an expectation must fail to compile, and every other line must compile.

declare class Charge {
  id: string;
  state: 'paid' | 'declined';
  at: Date;
  cents: bigint;
  fee: NumberValue;
  receipt?: Buffer;
  lines: Map<string, Set<Date>>;
  pair: [number, Date];
  extra: unknown;
  capture(): void;
}
declare function charge(idempotencyKey: string, signal: AbortSignal): Promise<Charge>;

consumer({ group: 'pay', topic: 'ORDER_TOPIC' }).on('PAID', z.object({ orderId: z.string() }), {
  key: (order) => order.orderId,
  async handle(_, context) {
    const { step } = context;
    const made = await step('charge', ({ idempotencyKey, signal }) => charge(idempotencyKey, signal));
    made satisfies {
      id: string;
      state: 'paid' | 'declined';
      at: string;
      cents: string;
      fee: string;
      receipt?: string;
      lines: Record<string, string[]>;
      pair: [number, string];
      extra: unknown;
    };
    (await step('count', () => 1)) satisfies number;
    (await step('maybe', async () => (made.id ? new URL('http://a') : undefined))) satisfies string | undefined;
    // @ts-expect-error a date is stored as text
    made.at.getTime();
    // @ts-expect-error a method is not stored
    made.capture();
    // @ts-expect-error a call that has been made already
    await step('early', charge('key', context.signal));
    const named: Step<{ charge: Charge; count: number }> = step;
    (await named('charge', ({ idempotencyKey, signal }) => charge(idempotencyKey, signal))).at satisfies string;
    // @ts-expect-error a name that the type does not have
    await named('chrage', () => 1);
    // @ts-expect-error the result of another step
    await named('charge', async () => 1);
    // @ts-expect-error only a compensation is told of the steps
    context.steps;
  },
  async compensate(_, { step, steps }) {
    if (steps.charge?.state === 'unknown') steps.charge.idempotencyKey satisfies string;
    const typed = steps as Steps<{ charge: ReturnType<typeof charge> }>;
    if (typed.charge?.state === 'done') typed.charge.result.at satisfies string;
    await step('refund', () => typed.charge?.state);
    // @ts-expect-error it may not have begun
    typed.charge.state;
    // @ts-expect-error it may not have returned
    typed.charge?.result;
    // @ts-expect-error a step that the type does not name
    typed.book;
  },
});
