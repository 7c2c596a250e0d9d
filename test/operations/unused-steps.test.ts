import { GetCommand } from '@aws-sdk/lib-dynamodb';
import { describe, expect, test } from 'vitest';
import { stateMachine } from '../../lib/index.ts';
import { fail, points, totalPoints } from '../support/groups.ts';
import { gateway } from '../support/steps.ts';
import { ALL, startOperator } from './operator.ts';

const uses = { accounts: 'write', orders: 'write' };
const unused = (steps) => ({ status: 'open', failure: { reason: 'incomplete', steps } });

describe('a commit that leaves a charge with nothing to show for it', () => {
  test.each([false, true])('makes a ticket if its move had been made before (ordered: %s)', async (ordered) => {
    const bank = gateway();
    const lifecycle = stateMachine({ initial: 'paid', moves: { paid: [] } });
    const shop = await startOperator([
      points(
        { uses, ordered },
        async ({ orderId }, { step, tx, tables }) => {
          if (orderId === 'next') return;
          await step('charge', bank.call('charge'));
          tx.move(lifecycle, { TableName: tables.orders, Key: { orderId: 'O1' }, to: 'paid' });
        },
        (_, { step }) => step('refund', bank.call('refund')),
      ),
    ]);
    for (const orderId of ['P1', 'P2', 'P2', 'next']) {
      await shop.send('PAID', { orderId }, { messageGroup: 'O1' });
      await shop.runUntilIdle();
    }
    const tickets = await shop.tickets();
    expect(tickets).toMatchObject([{ ...unused(['charge']), key: 'P2' }]);
    expect([bank.names(), await totalPoints(shop)]).toEqual([['charge', 'charge'], 20]);
    expect(await shop.operations.show({ group: 'points', id: tickets[0].id })).toMatchObject({
      summary: { uncompensated: true },
      failure: { error: { message: expect.stringContaining('its writes were skipped') } },
      steps: [{ result: '{"id":"charge-2"}' }],
    });
    expect((await shop.operations.discard(ALL)).changed).toBe(0);
  });

  test('makes a ticket if the handler returns before the step after a lost race', async () => {
    const bank = gateway();
    const shop = await startOperator([
      points({ uses }, async (_, { step, tx, db, tables }) => {
        const row = { TableName: tables.orders, Key: { orderId: 'O1' } };
        if ((await db.send(new GetCommand(row))).Item) return;
        await step('charge', bank.call('charge'));
        tx.put({ TableName: tables.orders, Item: row.Key, ConditionExpression: 'attribute_not_exists(orderId)' });
      }),
    ]);
    for (const orderId of ['P1', 'P2']) await shop.send('PAID', { orderId });
    await shop.runUntilIdle();
    expect([bank.names(), await shop.tickets()]).toMatchObject([['charge', 'charge'], [unused(['charge'])]]);
  });

  test('makes the ticket at the redelivery if it could not be stored at once', async () => {
    const shop = await startOperator([
      points({}, async (_, { step, attempt }) => {
        await step('check', () => 1);
        if (attempt === 1) await step('charge', () => fail());
      }),
    ]);
    const began = shop.clock.now();
    const fault = shop.faults.fail({
      when: (input) => JSON.stringify(input).includes('had committed') && shop.clock.now() < began + 60_000,
    });
    await shop.order(1);
    await shop.runUntilIdle();
    expect(fault.hits()).toBeGreaterThan(0);
    expect([await shop.tickets(), await totalPoints(shop)]).toMatchObject([[unused(['charge'])], 10]);
  });
});

test('a step inside one whose result is reused, or whose error is caught, makes no ticket', async () => {
  const bank = gateway();
  const shop = await startOperator([
    points({}, async (_, { step, attempt }) => {
      await step('pay', () => step('charge', bank.call('charge')));
      await step('mail', () => fail()).catch(() => {});
      if (attempt === 1) fail();
    }),
  ]);
  await shop.order(1);
  await shop.runUntilIdle();
  expect([bank.names(), await shop.tickets(), await totalPoints(shop)]).toEqual([['charge'], [], 10]);
});
