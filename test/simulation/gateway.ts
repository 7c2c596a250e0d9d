import { DependencyError } from '../../lib/index.ts';
import { type Payment, receiptFor } from './evidence.ts';
import { between, chance } from './random.ts';
import type { Shop } from './shop.ts';

/** So that every story ends. */
const MOST_FAILURES = 10;

/** A payment service that acts once for each step key, and that fails now and then, before or after it has acted. */
export function createGateway({ clock, diary, charge, toil }: Shop) {
  /** A request that arrives after its key was refunded is turned away, as it must be for any refund to be safe. */
  const cancelled = new Set<string>();
  let failures = 0;

  async function travel(context) {
    await toil(between(5, 400), context);
    if (failures === MOST_FAILURES || !chance(0.06)) return;
    failures++;
    if (chance(0.2)) throw new DependencyError('the gateway is busy');
    charge(context);
    throw new Error('the gateway hung up');
  }

  /** Takes a payment in a step, and gives its receipt. */
  async function pay(name: string, context): Promise<string> {
    const who = { group: context.group, key: context.key, name };
    const { receipt } = await context.step(name, async ({ idempotencyKey: stepKey }) => {
      const overdue = context.lambda.getRemainingTimeInMillis() === 0;
      diary.steps.push({ ...who, stepKey, overdue, finishedBefore: diary.receipts.has(receiptFor(stepKey)) });
      await travel(context);
      if (cancelled.has(stepKey)) throw new Error('this payment was cancelled');
      if (!paymentOf(stepKey)) diary.payments.push({ ...who, stepKey, at: clock.now() });
      await travel(context);
      return { receipt: receiptFor(stepKey), stepKey };
    });
    diary.receipts.add(receipt);
    return receipt;
  }

  /** Refunds all that a compensation is told of. */
  async function refund(context) {
    for (const step of Object.values<{ result?: Payment; idempotencyKey?: string }>(context.steps)) {
      const stepKey = step.result?.stepKey ?? step.idempotencyKey;
      await travel(context);
      cancelled.add(stepKey);
      const payment = paymentOf(stepKey);
      if (payment) payment.refundedAt ??= clock.now();
      await travel(context);
    }
  }

  const paymentOf = (stepKey: string) => diary.payments.find((payment) => payment.stepKey === stepKey);
  return { pay, refund };
}
