import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';

const order = { orderId: 'A1', userId: 'u1', cents: 1250, items: [{ sku: 'pot', quantity: 2 }] };

/** The order is created at minute 0. */
const checkOutAt = (at: `${number}m`) =>
  invoke(['orders', 'inventory', 'payment', 'cancel', 'points'], {
    rows: { stock: [{ sku: 'pot', quantity: 5 }] },
    messages: [
      { tag: 'CREATED', body: order },
      { tag: 'CHECKOUT', body: { ...order, paymentId: 'P1' }, at },
    ],
  });

test('an order is paid at minute 29, so the cancellation at minute 30 does nothing', async () => {
  const run = await checkOutAt('29m');

  expect(run.published.map(({ tag }) => tag)).toEqual(['PAID', 'EARNED', 'DUE']);
  expect(run.tables).toMatchObject({
    orders: [{ status: 'paid' }],
    stock: [{ quantity: 3 }],
    accounts: [{ points: 1250 }],
  });
  expect(run.tickets).toEqual([]);
});

test('an order is cancelled at minute 30 and gives its stock back, so a payment at minute 31 is refused', async () => {
  const run = await checkOutAt('31m');

  expect(run.published.map(({ tag }) => tag)).toEqual(['DUE', 'CANCELLED']);
  expect(run.tables).toMatchObject({ orders: [{ status: 'cancelled' }], stock: [{ quantity: 5 }], accounts: [] });
  expect(run.tickets).toMatchObject([{ key: 'P1', error: 'The order A1 is no longer open' }]);
});
