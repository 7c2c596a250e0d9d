import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { DAY, MINUTE } from '../time.ts';

/** An operator pauses a group for longer than SQS keeps a message, or than a marker lasts. */
export const longPause: Scenario = ({ group }) => {
  const ordered = chance(0.5);
  return {
    consumers: [group('invoices', { ordered })],
    async play({ send, sleep, trouble, operator }) {
      const sendOne = (n: number) =>
        send('invoices', { key: `v${n}`, fate: 'fine', lane: ordered ? `k${n % 2}` : undefined }, { large: 0.1 });
      for (const n of [0, 1]) sendOne(n);
      await sleep(between(0, 2 * MINUTE));
      await trouble('invoices', async () => {
        await operator.pause('invoices');
        await sleep(between(0, 2 * MINUTE));
        // The first is a copy of a key that is probably done.
        for (const n of [0, 2, 3, 4, 5]) sendOne(n);
        const days = oneOf([0, 11, 15, 15, 32]);
        await sleep(days * DAY + between(0, 30) * MINUTE);
        sendOne(6);
        await operator.resume('invoices');
      });
      sendOne(7);
    },
  };
};

/** `RetryLater` keeps a lane waiting for longer than SQS keeps a message. */
export const retryLater: Scenario = ({ group }) => {
  const ordered = chance(0.7);
  const lane = (name: string) => (ordered ? name : undefined);
  return {
    consumers: [group('postponed', { ordered, batchSize: oneOf([1, 10]) })],
    patience: 60 * DAY,
    async play({ send }) {
      for (let n = 0; n < (ordered ? 8 : 2); n++)
        send('postponed', { key: `m${n}`, fate: 'later', lane: lane('x') }, { large: 0.05 });
      send('postponed', { key: 'last', fate: 'fine', lane: lane('x') });
      send('postponed', { key: 'other', fate: 'fine', lane: lane('y') });
    },
  };
};

/** Copies wait behind tickets that an operator edits or discards, some only after the markers have expired. */
export const neglect: Scenario = ({ group }) => ({
  consumers: [group('accounts', { ordered: true }, { compensates: chance(0.5) })],
  async play({ send, sleep, storm, operator, stepClockBack }) {
    const lanes = {
      x: ['A fine', 'B junk', 'A fine', 'C fine', 'D fine'],
      // The copy of F is parked before its key is done.
      y: ['E garbled', 'F fine', 'G junk', 'F fine', 'H fine'],
    };
    for (const [lane, steps] of Object.entries(lanes)) {
      for (const [key, fate] of steps.map((step) => step.split(' '))) {
        if (chance(0.3)) stepClockBack(between(50, 60_000));
        send('accounts', { key, fate, lane }, { large: 0.1 });
      }
    }
    await sleep(20 * MINUTE);
    void storm();
    await operator.mend('accounts', (fate) => fate === 'garbled');
    await sleep(oneOf([0, 32, 32]) * DAY);
    void storm();
  },
});
