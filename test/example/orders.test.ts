import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';

const message = (orderId: string, tag: string) => ({ tag, body: { orderId, userId: 'u1', cents: 1250 } });

/** Every distinct order in which these tags can arrive. */
function permutations(tags: string[]): string[][] {
  if (tags.length === 0) return [[]];
  return [...new Set(tags)].flatMap((first) =>
    permutations(tags.toSpliced(tags.indexOf(first), 1)).map((rest) => [first, ...rest]),
  );
}

test('an order ends as shipped whatever the order of its messages, with any one of them twice', async () => {
  const [tags, status] = [['CREATED', 'PAID', 'SHIPPED'], 'shipped'];
  const arrivals = tags.flatMap((twice) => permutations([...tags, twice]));
  // Step by step across all orders, so that one order's messages come in different batches.
  const messages = [0, 1, 2, 3].flatMap((step) => arrivals.map((tags, order) => message(`A${order}`, `${tags[step]}`)));
  const run = await invoke('orders', { messages });

  expect(arrivals).toHaveLength(36);
  expect(run.tables.orders).toEqual(arrivals.map((_, order) => ({ ...message(`A${order}`, '').body, status })));
  expect(run.tickets).toEqual([]);
});

test('a payment for an order that was cancelled becomes a ticket', async () => {
  const rows = { orders: [{ orderId: 'A1', status: 'cancelled' }] };
  const run = await invoke('orders', { messages: [message('A1', 'PAID')], rows });

  expect(run.tickets).toMatchObject([{ key: 'A1', reason: 'impossible' }]);
});

test('a payment whose order never comes becomes a ticket', async () => {
  const run = await invoke('orders', { messages: [message('A1', 'PAID')] });

  expect(run.tickets).toMatchObject([{ key: 'A1', reason: 'overdue' }]);
});
