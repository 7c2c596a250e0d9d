import { MINUTE_MS } from '../../core/duration.ts';
import type { BrokerRecord } from '../../store/outbox/broker-records.ts';
import type { OutboxRow, Strikes } from '../../store/outbox/outbox-row.ts';

/**
 * A broker's error does not say whether the broker or the message is at fault. A failure is a strike against the
 * message only if that same broker has taken another since the last strike, so a broker that is down deals none.
 */
const STRIKES_UNTIL_TICKET = 6;
const STRIKE_GAP_MS = 5 * MINUTE_MS;
/** A broker that takes messages which it failed before is overloaded or unsteady, and its errors show nothing. */
const UNSTEADY_MS = 3 * MINUTE_MS;

/** The strikes of the row's next message, once it has failed again on a broker with this record. */
export function afterBrokerError(
  { done, strikes }: Pick<OutboxRow, 'done' | 'strikes'>,
  { tookAt, recoveredAt }: BrokerRecord,
  now: number,
): Strikes {
  if (strikes?.message !== done) return { message: done, count: 0, at: now };
  const counts = now - strikes.at >= STRIKE_GAP_MS && tookAt > strikes.at && now - recoveredAt >= UNSTEADY_MS;
  return counts ? { message: done, count: strikes.count + 1, at: now } : strikes;
}

export const isOut = ({ count }: Strikes): boolean => count >= STRIKES_UNTIL_TICKET;
