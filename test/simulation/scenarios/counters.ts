import { type Add, SOLD_OUT, type Work } from '../evidence.ts';
import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';
import { MINUTE } from '../time.ts';
import { anyStyle } from './batches.ts';
import { anyFate } from './everyday.ts';

const PRODUCTS = ['tea', 'rice'];
/** Doubles would get their sums wrong. */
const PRICES = ['0.1', '0.2', '19.90', '0.000001', '9007199254740993', '12345678901234567.89'];

/** Each amount in one of the forms that can hold it. */
function inAnyForm(amounts: Record<string, string>) {
  const forms = (text: string) => [
    text,
    ...(text.length < 10 ? [Number(text)] : []),
    ...(text.includes('.') ? [] : [BigInt(text)]),
  ];
  return Object.fromEntries(Object.entries(amounts).map(([name, text]) => [name, oneOf(forms(text))]));
}

function addAll(adds: Add[] = [], { tx, tables }) {
  for (const { id, by, atLeast } of adds) {
    const add = { TableName: tables.counters, Key: { id }, by: inAnyForm(by) };
    if (!atLeast) tx.add(add);
    else tx.add({ ...add, atLeast: inAnyForm(atLeast) }, { ifConditionFails: 'permanent', because: SOLD_OUT });
  }
}

/** An order has a few lines, of which two may name one product. Some orders must leave a reserve. */
function order(): Pick<Work, 'adds' | 'amends'> {
  const floor = chance(0.2) ? '2' : '0';
  const lines = Array.from({ length: oneOf([1, 1, 1, 2, 3]) }, () => {
    const quantity = oneOf(['1', '1', '2', '3', '0.1', '0.2', '9']);
    const id = chance(0.7) ? PRODUCTS[0] : PRODUCTS[1];
    return { id, by: { quantity: `-${quantity}`, sold: quantity }, atLeast: { quantity: floor } };
  });
  const price = oneOf(PRICES);
  return {
    adds: [...lines, ...(chance(0.5) ? [{ id: 'till', by: { revenue: price } }] : [])],
    amends: [{ id: 'till', by: { vouchers: price, revenue: '-0.3' } }],
  };
}

/** Orders take more from two rows than those have, while deliveries add to them. A compensation adds a voucher. */
export const flashSale: Scenario = ({ group, handled }) => {
  const ordered = chance(0.4);
  const options = {
    ...QUICK,
    ordered,
    idempotency: oneOf(['claim', 'commit']),
    uses: { effects: 'write', counters: 'write' },
  };
  function write(work: Work, context) {
    addAll(work.adds, context);
    handled(work, context);
  }
  const undo = ({ amends }: Work, context) => addAll(amends, context);
  return {
    consumers: [group('sale', options, { write, undo, batched: chance(0.3) ? anyStyle() : undefined })],
    async play({ inBursts, send, sleep, operator }) {
      const lane = (name: string) => (ordered ? name : undefined);
      function deliver(key: string, quantity: string) {
        const adds = PRODUCTS.map((id) => ({ id, by: { quantity } }));
        send('sale', { key, fate: 'fine', lane: lane(key), adds });
      }
      deliver('opening', oneOf(['6', '10.3', '20']));
      await sleep(between(0, MINUTE));
      await inBursts(4, (burst) => {
        for (let n = 0; n < 6; n++) {
          const fate = chance(0.6) ? 'fine' : anyFate();
          send('sale', { key: `g${burst}-${n}`, fate, lane: lane(`k${between(0, 9)}`), ...order() });
        }
        if (chance(0.5)) deliver(`delivery${burst}`, oneOf(['1', '2.7', '5']));
      });
      await operator.replayTooEarly('sale', 2);
      // Enough for the replay of each order that was refused.
      deliver('closing', '1000');
    },
  };
};
