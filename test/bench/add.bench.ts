// A consumer loads this on first use, which a simulated clock would not wait for.
import '../../lib/store/queues.ts';
import { flashSale } from './add/flash-sale.ts';
import { processorEach, wallClock } from './add/timeline.ts';
import { type Comparison, figure } from './benchmark.ts';

const ORDERS = 5_000;
const WARM_UP = 1_000;
const LARGE_BATCHES = { batchSize: 100, batchWindow: '1s' } as const;

const SALES = [
  { work: 'One stock row, defaults', timeline: processorEach, options: {}, target: { atLeast: 8 } },
  { work: 'One stock row, batches of 100', timeline: processorEach, options: LARGE_BATCHES, target: { atLeast: 8 } },
  { work: 'One stock row, defaults, all on one thread', timeline: wallClock, options: {} },
];

export default async function benchmark(): Promise<Comparison[]> {
  for (const write of ['add', 'update'] as const) await flashSale(write, WARM_UP, {}, processorEach());
  const comparisons: Comparison[] = [];
  for (const { work, timeline, options, target } of SALES) {
    const add = await flashSale('add', ORDERS, options, timeline());
    const update = await flashSale('update', ORDERS, options, timeline());
    const both = (name: keyof typeof add): string => `${figure(add[name])} against ${figure(update[name])}`;
    comparisons.push({
      work,
      unit: 'messages/s with tx.add',
      measured: add.rate,
      against: { name: 'tx.update', measured: update.rate },
      target,
      note:
        `Conflicts a message: ${both('conflicts')}. Write units a message: ${both('writeUnits')}. ` +
        `Messages sent back: ${both('cameBack')}. Both sold exactly the stock.`,
    });
  }
  return comparisons;
}
