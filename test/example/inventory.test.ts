import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';

const stock = [
  { sku: 'pot', quantity: 5 },
  { sku: 'tea', quantity: 10 },
];
const pots = (quantity: number) => ({ sku: 'pot', quantity });

test('the last pots are sold once, however many orders race for them', async () => {
  const data = ['A1', 'A2', 'A3', 'A4'].map((orderId) => ({ orderId, items: [pots(2)] }));
  const run = await invoke('inventory', { tag: 'CREATED', data, rows: { stock } });

  expect(run.tables.stock).toMatchObject([{ quantity: 1 }, { quantity: 10 }]);
  expect(run.tickets.map(({ error }) => error)).toEqual(Array(2).fill('Not enough "pot" in stock'));
});

test.each([
  ['too many pots', [pots(3), pots(3)]],
  ['an unknown product', [{ sku: 'urn', quantity: 1 }]],
])('an order with %s takes none of its items, and is not retried', async (_, more) => {
  const data = { orderId: 'A1', items: [{ sku: 'tea', quantity: 1 }, ...more] };
  const run = await invoke('inventory', { tag: 'CREATED', data, rows: { stock } });

  expect(run.tickets).toMatchObject([{ reason: 'permanent' }]);
  expect(run.tables.stock).toEqual(stock);
});

test.each(['CREATED', 'CANCELLED'])(
  '%s moves no stock for an order that was cancelled before it took any',
  async (tag) => {
    const rows = { stock, orders: [{ orderId: 'A1', status: 'cancelled' }] };
    const run = await invoke('inventory', { tag, data: { orderId: 'A1', items: [pots(2)] }, rows });

    expect(run.messages).toMatchObject([{ outcome: 'handled' }]);
    expect(run.tables.stock).toEqual(stock);
  },
);
