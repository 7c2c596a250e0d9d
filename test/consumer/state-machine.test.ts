import { expect, test } from 'vitest';
import * as z from 'zod';
import { pause, resume } from '../../lib/core/group-state.ts';
import { consumer, DependencyError, stateMachine } from '../../lib/index.ts';
import { intercept } from '../../lib/local/aws/intercept.ts';
import { START, startHarness } from '../support/harness.ts';

const lifecycle = stateMachine({
  initial: 'created',
  moves: { created: ['paid', 'cancelled'], paid: ['shipped', 'cancelled'], shipped: [], cancelled: [] },
  wait: '30m',
});

async function start(options = {}, harness = {}) {
  const group = consumer({ group: 'orders', topic: 'T', uses: { orders: 'write' }, ...options }).on(
    '*',
    z.object({ orderId: z.string() }),
    {
      key: ({ orderId }) => orderId,
      handle: ({ orderId }, { tx, tables, message: { tag } }) =>
        tx.move(lifecycle, { TableName: tables.orders, Key: { orderId }, to: tag, set: { [tag]: true } }),
    },
  );
  const shop = await startHarness([group], harness);
  return {
    ...shop,
    async oneByOne(...states) {
      for (const state of states) {
        await shop.send(state, { orderId: 'A1' });
        await shop.settle();
      }
    },
    order: async () => (await shop.tables()).orders[0],
  };
}

test.each(['claim', 'commit'])(
  'early moves park without spending attempts, and wake at once (%s)',
  async (idempotency) => {
    const shop = await start({ idempotency, retry: { max: 0 } });
    await shop.oneByOne('shipped', 'paid');
    expect(await shop.held()).toMatchObject([{ status: 'parked' }, { status: 'parked' }]);
    await shop.oneByOne('created');
    expect(await shop.order()).toEqual({ orderId: 'A1', status: 'shipped', created: true, paid: true, shipped: true });
    expect([shop.clock.now(), await shop.held()]).toMatchObject([
      START,
      [{ status: 'released' }, { status: 'released' }],
    ]);
  },
);

test('a move that can never apply becomes a ticket that says so', async () => {
  const shop = await start();
  await shop.oneByOne('shipped', 'created', 'cancelled');
  const [{ failure }] = await shop.tickets();
  expect(failure.reason).toBe('impossible');
  expect(failure.error.message).toBe('The move to shipped can never apply: orders (orderId "A1") is cancelled.');
});

test('a move that waits too long becomes a ticket, and a copy does not start the wait anew', async () => {
  const shop = await start();
  const { message } = await shop.send('paid', { orderId: 'A1' });
  await shop.runFor('20m');
  await shop.send('paid', message.body, message);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([
    {
      failure: {
        reason: 'overdue',
        at: START + 30 * 60_000,
        error: { message: expect.stringContaining('It waited 30m') },
      },
    },
  ]);
});

test('the wait of an early move starts anew after an outage, which held up the move before it', async () => {
  let down = true;
  const needsDependency = {
    before({ event }) {
      if (down && event.message.tag === 'created') throw new DependencyError('down');
    },
  };
  const shop = await start({ middleware: { message: [needsDependency] } });
  await shop.oneByOne('paid', 'created');
  await shop.runFor('40m');
  down = false;
  await shop.stores.groupStates.update('orders', (state) => resume(state, shop.clock.now()));
  // The backlog of the outage comes in any order, so the first move can be late.
  const late = shop.faults.fail({ action: 'PutItem', when: ({ Item }) => Item.tag?.S === 'created' }, { name: 'Busy' });
  await shop.runFor('10m');
  late.clear();
  await shop.runUntilIdle();
  expect([await shop.order(), await shop.tickets()]).toMatchObject([{ status: 'paid' }, []]);
});

test('the wait of an early move starts anew after an outage of DynamoDB', async () => {
  const shop = await start();
  await shop.oneByOne('paid');
  const outage = shop.faults.fail({ service: 'dynamodb' }, { name: 'Unavailable' });
  await shop.runFor('2m');
  shop.clock.advanceTo(shop.clock.now() + 7 * 3_600_000);
  outage.clear();
  await shop.runFor('10m');
  expect(await shop.held()).toMatchObject([{ status: 'parked' }]);
  await shop.oneByOne('created');
  await shop.runUntilIdle();
  expect([await shop.order(), await shop.held()]).toMatchObject([{ status: 'paid' }, [{ status: 'released' }]]);
});

test('after a pause an early move gets its whole wait again, and no more', async () => {
  const shop = await start();
  await shop.oneByOne('paid');
  await shop.stores.groupStates.update('orders', (state) => pause(state, 'ops', '', shop.clock.now()));
  await shop.runFor('1h');
  await shop.stores.groupStates.update('orders', (state) => resume(state, shop.clock.now()));
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ failure: { reason: 'overdue', at: START + 90 * 60_000 } }]);
});

test('no wake-up is lost when the entity moves just before the early message is parked', async () => {
  let beforeParking = async () => {};
  const aws = (config) =>
    intercept(config, async ({ input }, proceed) => {
      if (JSON.stringify(input).includes('#early#') && input.TransactItems) await beforeParking();
      return proceed();
    });
  const shop = await start({}, { aws });
  beforeParking = async () => {
    beforeParking = async () => {};
    const Item = { orderId: { S: 'A1' }, status: { S: 'created' } };
    await shop.stores.table.write([{ Put: { TableName: shop.topology.tables.orders.name, Item } }]);
  };
  await shop.oneByOne('paid');
  expect([await shop.order(), await shop.held()]).toMatchObject([{ status: 'paid' }, []]);
});

test('no wake-up is lost when the function dies between the move and the nudge', async () => {
  let crashes = 1;
  const aws = (config, name) =>
    intercept(config, ({ action }, proceed) =>
      action === 'SendMessage' && crashes-- > 0 ? shop.platformFor(name).exit() : proceed(),
    );
  const shop = await start({}, { aws });
  await shop.oneByOne('paid', 'created');
  expect(await shop.order()).toMatchObject({ status: 'created' });
  await shop.runFor('2m');
  expect(await shop.order()).toMatchObject({ status: 'paid' });
});

test.each([
  [{ initial: 'a', moves: { a: ['b'] } }, '"b" is not a state'],
  [{ initial: 'a', moves: { a: ['b'], b: ['a'] } }, 'can follow itself'],
  [{ initial: 'a', moves: { a: [], b: [] } }, 'no moves lead from "a" to "b"'],
  [{ initial: 'a', moves: { a: [] }, waits: '1h' }, 'waits is not an option'],
])('the machine %j is refused', (machine, message) => {
  expect(() => stateMachine(machine)).toThrow(message);
});

test('in an ordered group, a crash just after an early move was parked does not shut its order key', async () => {
  const shop = await start({ ordered: true });
  let releases = 0;
  shop.faults.add({ action: 'DeleteItem', when: () => ++releases === 2 }, () =>
    shop.platformFor('test-dev-group-orders').exit(),
  );
  for (const state of ['created', 'shipped', 'paid']) await shop.send(state, { orderId: 'A1' }, { messageGroup: 'A1' });
  await shop.runFor('20m');
  expect([await shop.order(), await shop.stores.gates.get('orders', 'A1')]).toMatchObject([
    { status: 'shipped' },
    undefined,
  ]);
});
