import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';
import { startService } from './service.ts';

const order = { orderId: 'A1', userId: 'u1', cents: 1250, items: [] };
const created = { tag: 'CREATED', body: order };
const checkout = (paymentId: string, at: `${number}m` = '1m') => ({
  tag: 'CHECKOUT',
  body: { ...order, paymentId },
  at,
});
const charge = { paymentId: 'P1', cents: 1250 };

/** The two services answer with these statuses first. */
async function pay(statuses: { card?: number[]; parcel?: number[] }, checkouts = [checkout('P1')]) {
  const card = await startService('charge', ...(statuses.card ?? []));
  const parcel = await startService('parcel', ...(statuses.parcel ?? []));
  const run = await invoke(['orders', 'payment', 'cancel'], {
    messages: [created, ...checkouts],
    environment: { CARD_URL: card.url, PARCEL_URL: parcel.url },
  });
  return { status: run.tables.orders?.[0]?.status, tickets: run.tickets, card: card.calls, parcel: parcel.calls };
}

test('the card is charged once, however often the parcel is tried', async () => {
  const { status, card, parcel } = await pay({ parcel: [500, 500] });

  expect(status).toBe('paid');
  expect(card).toMatchObject([{ body: charge }]);
  expect(parcel).toHaveLength(3);
});

test('a parcel that is refused has its charge refunded', async () => {
  const { status, card, tickets } = await pay({ parcel: [422] });

  expect(status).toBe('cancelled');
  expect(card).toMatchObject([{ body: charge }, { body: { undo: 'charge-1' } }]);
  expect(tickets).toMatchObject([{ key: 'P1', compensation: 'done' }]);
});

test('a charge that may have worked is undone by its key, when the order is cancelled meanwhile', async () => {
  const { status, card, parcel } = await pay({ card: [500, 500, 500] }, [checkout('P1', '29m')]);

  expect(status).toBe('cancelled');
  expect(card.map(({ body }) => body)).toEqual([charge, charge, charge, { undo: card[0]?.key }]);
  expect(parcel).toEqual([]);
});

test('of two payments that race for one order, one is undone', async () => {
  const { status, card, parcel, tickets } = await pay({}, [checkout('P1'), checkout('P2')]);

  expect(status).toBe('paid');
  expect(tickets).toMatchObject([{ compensation: 'done' }]);
  for (const calls of [card, parcel])
    expect(calls.map(({ body }) => 'undo' in Object(body))).toEqual([false, false, true]);
});
