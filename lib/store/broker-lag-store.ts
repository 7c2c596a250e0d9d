import { type ExpiredRange, type ExpiryTally, type Measurement, tallyExpired } from '../core/broker-lag.ts';
import { expiryAfter, type Item, type ItemKey, stamp } from '../core/item.ts';
import { BRIDGE_ITEMS } from './bridge-items.ts';
import type { StateTable } from './state-table.ts';
import { RACED, untilWritten } from './writer.ts';

type MeasurementItem = Item & Measurement;
type ExpiryItem = Item & ExpiryTally;

/** So that a removed group leaves nothing behind. */
const KEPT_SECONDS = 90 * 86_400;

/** What the bridge has seen of each group on the broker, for those who have no path to the broker. */
export interface BrokerLagStore {
  measurement(group: string): Promise<Measurement | undefined>;
  save(group: string, measurement: Measurement): Promise<void>;
  expired(group: string): Promise<ExpiryTally | undefined>;
  /** Gives how many of these messages no run had counted yet. */
  countExpired(group: string, ranges: ExpiredRange[], now: number): Promise<number>;
}

export function createBrokerLagStore(table: StateTable): BrokerLagStore {
  const keyOf = (group: string, sk: 'lag' | 'expired'): ItemKey => ({ pk: `${BRIDGE_ITEMS}lag#${group}`, sk });
  const expired = (group: string): Promise<ExpiryItem | undefined> => table.get(keyOf(group, 'expired'));
  return {
    expired,
    measurement: (group) => table.get<MeasurementItem>(keyOf(group, 'lag')),
    async save(group, measurement) {
      const expiresAt = expiryAfter(measurement.measuredAt, KEPT_SECONDS);
      await table.write([table.put(stamp<MeasurementItem>({ ...measurement, ...keyOf(group, 'lag'), expiresAt }))]);
    },
    countExpired: (group, ranges, now) =>
      untilWritten(`The count of expired messages of ${group}`, async () => {
        const before = await expired(group);
        const { added, tally } = tallyExpired(before, ranges, now);
        if (added === 0) return 0;
        const expiresAt = expiryAfter(now, KEPT_SECONDS);
        const after = stamp<ExpiryItem>({ ...tally, ...keyOf(group, 'expired'), expiresAt });
        return (await table.write([table.swap(before, after)])).size > 0 ? RACED : added;
      }),
  };
}
