import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createSortedItems } from '../../../lib/local/aws/dynamodb/sorted-items.ts';

const key = fc.constantFrom(...'abcdefghijklmnopqrstuvwxyz');
const writes = fc.array(fc.tuple(key, fc.option(fc.nat(), { nil: undefined, freq: 3 })), { size: 'medium' });
const bound = (...names: string[]) => fc.oneof(fc.constant({}), ...names.map((name) => fc.record({ [name]: key })));

test('a query sees the items as they were when it began, whatever is written meanwhile', async () => {
  const inputs = [writes, fc.array(writes), bound('gt', 'gte'), bound('lt', 'lte'), fc.boolean()] as const;
  const property = fc.asyncProperty(...inputs, async (earlier, later, from, to, reverse) => {
    const items = createSortedItems();
    const write = (batch = []) => {
      for (const [key, value] of batch) items.set(key, value === undefined ? value : JSON.stringify([key, value]));
    };
    write(earlier);
    const { gt = '', gte = '', lt = '~', lte = '~' } = { ...from, ...to };
    const expected = [...new Map(earlier)]
      .filter(([key, value]) => value !== undefined && key > gt && key >= gte && key < lt && key <= lte)
      .sort(([a], [b]) => (a < b === reverse ? 1 : -1));

    const stream = items.stream({ ...from, ...to, reverse });
    write(later[0]);
    const seen = [];
    stream.on('data', (item) => write(later[seen.push(item)]));
    await new Promise((resolve, reject) => stream.on('close', resolve).on('error', reject));
    expect(seen).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
