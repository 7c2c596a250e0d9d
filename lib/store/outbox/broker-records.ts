import { DAY_MS, MINUTE_MS } from '../../core/duration.ts';
import { expiryAfter, type Item, stamp } from '../../core/item.ts';
import type { Stores } from '../stores.ts';
import { OUTBOX_ITEMS } from './outbox-row.ts';

/** When one broker of a site last took a message, and last took one that had failed before. 0 is never. */
export interface BrokerRecord {
  tookAt: number;
  recoveredAt: number;
}

/** How the relay that retries a row learns what other relays have sent. */
export interface BrokerRecords {
  get(site: string, broker: string): Promise<BrokerRecord>;
  /** Never fails. It writes at most once a minute for each broker and event. */
  note(site: string, broker: string, event: keyof BrokerRecord): Promise<void>;
}

type Note = Item & { at: number };

export const BROKER_RECORDS = `${OUTBOX_ITEMS}broker#`;
const RETENTION_MS = 30 * DAY_MS;

export function createBrokerRecords({ table, clock, log }: Pick<Stores, 'table' | 'clock' | 'log'>): BrokerRecords {
  const written = new Map<string, number>();
  const pkOf = (site: string, broker: string): string => `${BROKER_RECORDS}${site}#${broker}`;
  return {
    async get(site, broker) {
      const read = async (sk: keyof BrokerRecord): Promise<number> =>
        (await table.get<Note>({ pk: pkOf(site, broker), sk }))?.at ?? 0;
      const [tookAt, recoveredAt] = await Promise.all([read('tookAt'), read('recoveredAt')]);
      return { tookAt, recoveredAt };
    },

    async note(site, broker, sk) {
      const [pk, at] = [pkOf(site, broker), clock.now()];
      if (at - (written.get(pk + sk) ?? 0) < MINUTE_MS) return;
      written.set(pk + sk, at);
      const note = stamp<Note>({ pk, sk, at, expiresAt: expiryAfter(at, RETENTION_MS / 1_000) });
      await table
        .write([table.put(note)])
        .catch((error) => log.warn('It was not recorded that a broker took a message', { site, broker, error }));
    },
  };
}
