import type { Clock } from '../../lib/core/clock.ts';
import type { createBroker } from './broker.ts';
import type { Evidence } from './checker.ts';
import { between, chance, oneOf } from './scheduler.ts';
import type { createShop, Work } from './shop.ts';

const fateOf = (): Work['fate'] => (chance(0.7) ? 'fine' : oneOf(['flaky', 'flaky', 'bug', 'bug', 'poison']));

/** Sends a few minutes of every kind of message, with an outage among them. Returns what was sent. */
export async function sendTraffic(
  broker: ReturnType<typeof createBroker>,
  { world }: ReturnType<typeof createShop>,
  clock: Clock,
) {
  const sent: Evidence['sent'] = [];
  function send(topic: string, tag: string, work: Work) {
    // A producer that gets no answer sends again, under a new message ID.
    do {
      broker.publish({ topic, tag, key: work.key, messageGroup: work.lane, body: Buffer.from(JSON.stringify(work)) });
      sent.push({ ...work, topic, tag });
    } while (chance(0.15));
  }
  async function inBursts(count: number, next: (number: string) => void) {
    for (let n = 0; n < count; n++) {
      if (chance(0.3)) await clock.sleep(between(0, 20_000));
      next(String(n).padStart(2, '0'));
    }
  }

  const moves = ['a', 'b', 'c', 'd', 'e']
    .flatMap((key) => ['CREATED', 'PAID', 'SHIPPED'].map((tag) => ({ key, tag, place: Math.random() })))
    .sort((a, b) => a.place - b.place);

  async function outage() {
    await clock.sleep(30_000);
    world.down = true;
    send('REFUNDS', 'DUE', { key: 'r', fate: 'fine' });
    for (let n = 0; n < 20; n++) {
      send('PAYMENTS', 'DUE', { key: `p${n}`, fate: 'fine' });
      await clock.sleep(n < 10 ? 500 : 45_000);
    }
    world.down = false;
  }

  await Promise.all([
    inBursts(20, (n) => send('ORDERS', 'PAID', { key: `o${n}`, fate: fateOf() })),
    inBursts(24, (n) => send('STEPS', 'STEP', { key: `s${n}`, fate: fateOf(), lane: oneOf(['x', 'y', 'z']) })),
    inBursts(moves.length, (n) => send('STATES', moves[Number(n)].tag, { key: moves[Number(n)].key, fate: 'fine' })),
    // Some keys come again with another amount.
    inBursts(16, (n) =>
      send('ENTRIES', 'DUE', {
        key: `e${between(0, 9)}`,
        fate: oneOf(['fine', 'fine', 'flaky', 'bug']),
        cents: Number(n),
      }),
    ),
    inBursts(10, (n) => send('EXPORTS', 'DUE', { key: `x${n}`, fate: 'fine' })),
    outage(),
  ]);
  return sent;
}
