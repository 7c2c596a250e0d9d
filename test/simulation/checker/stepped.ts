import { type Evidence, type Payment, receiptFor } from '../evidence.ts';
import { entriesOf, heldIn } from './traces.ts';

/** Once a step's result is stored, its function is not called again, except by a process that Lambda would have ended. */
export function* repeatedSteps({ steps, policies }: Evidence) {
  for (const { group, key, name, finishedBefore, overdue } of steps)
    if (group in policies && finishedBefore && !overdue) yield `${group} called the finished step ${name} of ${key}`;
}

/**
 * A key pays once between refunds. A handled key's payments stand, so a replay after a refund must have paid anew. Any
 * other payment was refunded, or is on a ticket.
 */
export function* unaccountedPayments(evidence: Evidence) {
  const payments = evidence.payments.filter(({ group }) => group in evidence.policies);
  for (const [place, payment] of payments.entries()) {
    const { group, key, name, stepKey, at, refundedAt } = payment;
    const what = `the payment ${name} of ${key} in ${group}`;
    const earlier = payments
      .slice(0, place)
      .filter((one) => one.group === group && one.key === key && one.name === name);
    if (earlier.some((one) => !(one.refundedAt <= at))) yield `${what} was made twice, with no refund between`;

    const [receipts] = entriesOf(evidence, group, `paid ${key}`);
    const isUsed = receipts?.includes(receiptFor(stepKey));
    if (isUsed && refundedAt) yield `${what} was refunded, and its key was handled with it`;
    if (isUsed || refundedAt) continue;
    if (receipts) yield `${what} stands, although its key was handled with another`;
    else if (!isOnTicket(evidence, payment)) yield `${what} stands, and no ticket shows it`;
    if (at < compensatedAt(evidence, group, key)) yield `${what} was not refunded by its compensation`;
  }
}

/** An open ticket names the step, and leads to a marker that has its step key. */
function isOnTicket(evidence: Evidence, { group, key, name, stepKey }: Payment): boolean {
  return heldIn(evidence, group).some(({ status, envelope, failure }) => {
    if (status !== 'open' || envelope.keys[0] !== key || !failure.steps?.includes(name)) return false;
    const marker = evidence.items.find(({ pk, sk }) => pk === failure.marker.pk && sk === failure.marker.sk);
    return marker?.steps?.some(({ idempotencyKey, cleared }) => idempotencyKey === stepKey && !cleared);
  });
}

function compensatedAt({ effects }: Evidence, group: string, key: string): number | undefined {
  const { entries = [], times = [] } = effects.find(({ id }) => id === `${group} ${key}`) ?? {};
  return times[entries.indexOf('compensated')];
}
