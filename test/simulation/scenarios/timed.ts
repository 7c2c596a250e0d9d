import { SKEW_MS, type Work } from '../evidence.ts';
import { between, chance } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';
import { MINUTE } from '../time.ts';

/** Each booking publishes two timed reminders, of which none may be lost, doubled or handled early. */
export const reminders: Scenario = ({ clock, group, handled, record }) => {
  function book(work: Work, context) {
    handled(work, context);
    for (const key of [`${work.key}-1`, `${work.key}-2`]) {
      const deliverAt = clock.now() + Math.round(between(1, chance(0.5) ? 5_000 : 12 * MINUTE));
      const body = JSON.stringify({ key, fate: 'fine' }).padEnd(chance(0.1) ? 132 * 1_024 : 0);
      context.tx.publish({ topic: 'reminders', key, body, deliverAt, properties: { due: `${deliverAt}` } });
    }
  }
  const remind = ({ key }: Work, context) =>
    record(
      context,
      key,
      context.message.bornAt < Number(context.message.properties.due) - SKEW_MS ? 'early' : 'handled',
    );
  return {
    consumers: [
      group('bookings', { ...QUICK, publishes: ['reminders'] }, { write: book }),
      group('reminders', { ...QUICK, idempotency: 'commit' }, { write: remind, compensates: false }),
    ],
    async play({ inBursts, send, sleep, storm }) {
      await inBursts(8, (n) => send('bookings', { key: `b${n}`, fate: 'fine' }));
      await sleep(8 * MINUTE);
      await storm();
    },
  };
};
