// biome-ignore-all lint: these handlers make the mistakes that the linter looks for
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { GetCommand } from '@aws-sdk/lib-dynamodb';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PermanentError } from '../../lib/index.ts';
import { ALL, named, startOperator } from '../operations/operator.ts';
import { fail, latch, points, totalPoints } from '../support/groups.ts';

const uses = { accounts: 'write', stock: 'write' };
const A1 = { orderId: 'A1' };
const read = ({ db, tables }, sku) => db.send(new GetCommand({ TableName: tables.stock, Key: { sku } }));
const take = ({ tx, tables }, sku) => tx.put({ TableName: tables.stock, Item: { sku, taken: true } });
const refund = (_, { tx, tables }) => tx.put({ TableName: tables.accounts, Item: { userId: 'refund', points: -1000 } });

async function start(then, options = {}) {
  const shop = await startOperator([points({ uses, retry: { max: 0 }, ...options }, then, refund)], {
    secrets: { api: 's' },
  });
  return {
    ...shop,
    stored: async () => ({
      points: await totalPoints(shop),
      taken: (await shop.tables()).stock.map(({ sku }) => sku).sort(),
      tickets: (await shop.tickets()).map(({ failure }) => failure.reason),
    }),
  };
}

describe.each(['claim', 'commit'])('in %s mode', (idempotency) => {
  test('writes that follow reads which the handler did not await are committed with the rest', async () => {
    const forgetful = (_, context) =>
      ['tea', 'cup'].forEach(async (sku) => {
        await read(context, sku);
        await context.secret('api');
        await read(context, sku);
        take(context, sku);
      });
    const shop = await start(forgetful, { idempotency, secrets: { api: 'api' } });
    await shop.order(1);
    expect(await shop.stored()).toEqual({ points: 10, taken: ['cup', 'tea'], tickets: [] });
  });

  test('a failure that nobody awaited fails the attempt, and is logged with its key and stack', async () => {
    const forgetful = (_, context) =>
      ['tea', 'cup'].forEach(async (sku) => {
        await read(context, sku);
        if (sku === 'cup' && context.attempt === 1) fail('no cups');
        take(context, sku);
      });
    const shop = await start(forgetful, { idempotency, retry: { max: 1 } });
    await shop.order(1);
    expect(await shop.stored()).toEqual({ points: 0, taken: [], tickets: [] });
    expect(shop.logs()[0]).toMatchObject({ key: 'A1', error: { stack: expect.stringContaining('unawaited.test.ts') } });
    await shop.runUntilIdle();
    expect(await shop.stored()).toEqual({ points: 10, taken: ['cup', 'tea'], tickets: [] });
  });
});

test('a call of db that fails with nobody to see it fails only its own message', async () => {
  const shop = await start(({ orderId }, context) => void read(context, orderId === 'A2' ? 7 : 'tea'));
  await shop.order(3);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ key: 'A2', failure: { error: { name: 'ValidationException' } } }]);
});

test('a failure on a shared connection belongs to the message that made the call, not the one that connected', async () => {
  const server = createServer((socket) => socket.pipe(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const waiting = [];
  let socket;
  onTestFinished(() => {
    socket.destroy();
    server.close();
  });
  const answer = (data) => [...String(data)].forEach((echo) => waiting.shift()[echo](new Error('refused')));
  const call = (outcome) =>
    new Promise((...settle) => {
      socket ??= connect(server.address().port, '127.0.0.1').on('data', answer);
      waiting.push(settle);
      socket.write(outcome === 'fails' ? '1' : '0');
    });
  const shop = await start(async ({ orderId }) => {
    call(orderId === 'A2' ? 'fails' : 'works');
    await call('works');
  });
  await shop.order(1);
  await shop.order(2);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ key: 'A2', failure: { reason: 'exhausted' } }]);
});

test('a late write stops a commit that is still waiting to be sent, and nothing is refunded', async () => {
  const contexts = {};
  const shop = await start(({ orderId }, context) => void (contexts[orderId] = context));
  // Both write one account, so the second commit waits for the first.
  shop.faults.waitBefore({ action: 'TransactWriteItems', times: 1 }, () => take(contexts.A2, 'tea'));
  await shop.order(2);
  await shop.runUntilIdle();
  expect(await shop.stored()).toEqual({ points: 10, taken: [], tickets: ['permanent'] });
});

test('a write that comes while its commit is on its way is a ticket before the invocation ends', async () => {
  let context;
  const shop = await start((_, given) => void (context = given));
  shop.faults.loseResponse({
    action: 'TransactWriteItems',
    when: () => context && (take(context, 'tea'), (context = undefined), true),
  });
  await shop.order(1);
  expect(await shop.stored()).toEqual({ points: 10, taken: [], tickets: ['incomplete'] });
});

describe('after the commit', () => {
  async function late(work, options = {}, body = A1) {
    const { opened, open } = latch();
    const shop = await start(
      (order, context) => void (order.orderId === 'A1' && opened.then(() => work(context))),
      options,
    );
    await shop.send('PAID', body, { messageGroup: 'k' });
    await shop.settle();
    open();
    await vi.waitFor(async () => expect(await shop.tickets()).toHaveLength(1), 10_000);
    await shop.send('PAID', { orderId: 'A2' }, { messageGroup: 'k' });
    await shop.runUntilIdle();
    return shop;
  }

  test.each([false, true])(
    'late writes are one ticket that names the key and each write (ordered: %s)',
    async (ordered) => {
      const shop = await late((context) => ['tea', 'cup'].forEach((sku) => take(context, sku)), { ordered });
      expect(await shop.stored()).toEqual({ points: 20, taken: [], tickets: ['incomplete'] });
      const [{ key, failure }] = await shop.tickets();
      expect([key, failure.error.message]).toEqual(['A1', expect.stringMatching(/"A1".*tx\.put.*'tea'.*'cup'/s)]);
    },
  );

  test('a failure that nobody awaited is a ticket with its stack', async () => {
    const shop = await late(() => fail('mail was refused'));
    expect(await shop.tickets()).toMatchObject([
      { key: 'A1', failure: { reason: 'incomplete', error: { stack: expect.stringContaining('mail was refused') } } },
    ]);
  });

  test('only a discard closes the ticket, which holds a large body too', async () => {
    const body = { ...A1, note: 'x'.repeat(200_000) };
    const shop = await late(() => fail(), {}, body);
    const [ticket] = named(...(await shop.tickets())).tickets;
    await shop.send('PAID', body);
    await shop.settle();
    expect(await shop.replay({ selection: ALL, confirmed: true })).toMatchObject({ sent: 0 });
    await expect(shop.operations.edit(ticket, { text: '{"orderId":"A9"}' })).rejects.toThrow('Its key has committed');
    expect(await shop.operations.show(ticket)).toMatchObject({ status: 'open', body: { text: JSON.stringify(body) } });
    await shop.operations.discard(ALL);
    expect(await shop.stored()).toEqual({ points: 20, taken: [], tickets: [] });
  });
});

test('a ticket that could not be stored is stored by the next invocation', async () => {
  let context;
  const shop = await start((_, given) => void (context ??= given));
  await shop.order(1);
  const down = shop.faults.fail({ action: 'GetItem' }, { name: 'Down' });
  take(context, 'tea');
  await vi.waitFor(() => expect(shop.logs().at(-1).message).toContain('could not be stored yet'), 10_000);
  down.clear();
  await shop.order(2);
  expect((await shop.stored()).tickets).toEqual(['incomplete']);
});

test('the late write of a run that failed makes no ticket of its own', async () => {
  let failed;
  const shop = await start((_, context) => context.attempt === 1 && (failed = context) && fail(), {
    retry: { max: 1 },
  });
  await shop.order(1);
  await shop.runUntilIdle();
  take(failed, 'tea');
  await shop.order(1);
  expect(await shop.stored()).toEqual({ points: 10, taken: [], tickets: [] });
});

test('a message whose ticket was replayed can still get an incomplete one', async () => {
  let context;
  let fixed = false;
  const shop = await startOperator([
    points({ uses }, (_, given) => {
      context = given;
      if (!fixed) throw new PermanentError('bug');
    }),
  ]);
  await shop.order(1);
  fixed = true;
  await shop.replay({ selection: ALL });
  take(context, 'tea');
  await shop.order(1);
  expect((await shop.held()).map(({ status }) => status).sort()).toEqual(['open', 'resolved']);
});
