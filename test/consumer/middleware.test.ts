import { describe, expect, test, vi } from 'vitest';
import { PermanentError } from '../../lib/index.ts';
import { ALL, sendOnly, startOperator } from '../operations/operator.ts';
import { fail, journal, points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

async function run(middleware, then?, options?) {
  const shop = await startHarness([points({ middleware, retry: { max: 1 }, ...options }, then)], {
    secrets: { 'shop/api': 's3cret' },
  });
  await shop.send('PAID', { orderId: 'A1' }, { messageId: 'M1' });
  await shop.send('PAID', { orderId: 'A1' }, { messageId: 'M2' });
  await shop.runUntilIdle();
  return shop;
}

test('invocation middleware wraps the batch, and message middleware each run of the handler', async () => {
  const order = [];
  const noting = (name, detail) => ({
    before: ({ event }) => void order.push(`${name} ${detail(event)}`),
    after: () => void order.push(`${name} done`),
  });
  const invocation = [noting('batch', ({ Records }) => Records.length)];
  await run({ invocation, message: [noting('message', ({ key }) => key)] }, () => order.push('handle'));
  expect(order).toEqual(['batch 2', 'message A1', 'handle', 'message done', 'batch done']);
});

test('message middleware can change the payload', async () => {
  const double = { before: ({ event }) => void Object.assign(event.payload, { cents: 20 }) };
  expect(await totalPoints(await run({ message: [double] }))).toBe(20);
});

test('message middleware can turn an error into a permanent one', async () => {
  const shop = await run({ message: [{ onError: () => Promise.reject(new PermanentError('mapped')) }] }, () => fail());
  expect(await shop.tickets()).toMatchObject([
    { failure: { reason: 'permanent', error: { message: 'mapped: boom' } } },
  ]);
});

test('message middleware cannot swallow an error, and so commit half of a handler', async () => {
  const shop = await run({ message: [{ onError: () => 'fine' }] }, () => fail());
  expect([await totalPoints(shop), (await shop.tickets()).length]).toEqual([0, 1]);
});

test.each([
  ['answers early', { message: [{ before: ({ event }) => event.payload }] }, 'kept the handler from running'],
  [
    'answers early for the batch',
    { invocation: [{ before: () => ({ batchItemFailures: [] }) }] },
    'kept the handler from running',
  ],
  ["swallows another's error", { message: [{ onError: () => 'fine' }, { before: () => fail() }] }, 'boom'],
  ['fails after the handler', { message: [{ after: async () => fail() }] }, 'boom'],
  ['swallows the error of an after', { message: [{ after: () => fail() }, { onError: () => 'fine' }] }, 'boom'],
  [
    'fails after an after that returns a value',
    { message: [{ after: () => fail() }, { after: () => 'sent' }] },
    'boom',
  ],
])('middleware that %s lets nothing commit, and a ticket says why', async (_, middleware, cause) => {
  const shop = await run(middleware);
  expect(await totalPoints(shop)).toBe(0);
  expect(await shop.tickets()).toMatchObject([{ failure: { error: { message: expect.stringContaining(cause) } } }]);
});

test('invocation middleware that throws before the batch acknowledges nothing', async () => {
  let batches = 0;
  const shop = await run({ invocation: [{ before: () => void (batches++ === 0 && fail()) }] });
  expect([batches, await totalPoints(shop), await shop.held()]).toEqual([2, 10, []]);
});

describe("when invocation middleware's after does not finish", () => {
  /** Of 12 orders, one is given up and one is sent twice. The hook fails in the first delivery of each batch. */
  async function expectTickets(hooks, cause, prepare = (_) => {}) {
    const middleware = { invocation: hooks(() => shop) };
    const poison = ({ orderId }) => orderId === 'A12' && Promise.reject(new PermanentError('bad'));
    const shop = await startHarness([points({ middleware, timeout: '4s' }, poison)]);
    prepare(shop);
    const orders = Array.from({ length: 12 }, (_, at) => `A${at + 1}`);
    for (const orderId of [...orders, 'A1']) await shop.send('PAID', { orderId });
    await shop.runUntilIdle();

    const tickets = (await shop.tickets()).filter(({ failure }) => failure.reason === 'incomplete');
    expect(await totalPoints(shop)).toBe(110);
    expect(tickets.map(({ envelope }) => JSON.parse(envelope.body.text).orderId).sort()).toEqual(
      orders.slice(0, 11).sort(),
    );
    for (const { failure } of tickets) expect(failure.error.message).toMatch(cause);
  }
  const firstTime =
    (act) =>
    ({ event }) =>
      event.Records[0].attributes.ApproximateReceiveCount === '1' ? act() : undefined;

  test('because it throws, each message that committed is an incomplete ticket', () =>
    expectTickets(() => [{ after: async () => fail('bulk write') }], /bulk write/));

  test('so it is when other middleware swallows the error', () =>
    expectTickets(
      () => [{ after: () => fail('bulk write') }, { onError: () => ({ batchItemFailures: [] }) }],
      /bulk write/,
    ));

  test('so it is when a promise fails that the hook did not await', () =>
    expectTickets(() => [{ after: () => void Promise.resolve().then(() => fail('bulk write')) }], /bulk write/));

  test('so it is when the hook hangs', () =>
    expectTickets(
      (shop) => [{ after: () => new Promise(() => setImmediate(() => shop().clock.advanceTo(START + 3_000))) }],
      /still running at the timeout/,
    ));

  test('so it is when the function dies in the hook', () =>
    expectTickets(
      (shop) => [{ after: firstTime(() => shop().platformFor('test-dev-group-points').exit()) }],
      /may not have run/,
    ));

  test.each([false, true])('so it is when SQS then redrives the message (ordered: %s)', async (ordered) => {
    let died = false;
    function after() {
      if (died) return undefined;
      died = true;
      return shop.platformFor('test-dev-group-points').exit();
    }
    const shop = await startHarness([points({ ordered, retry: { max: 0 }, middleware: { invocation: [{ after }] } })]);
    let throttles = shop.topology.groups[0].queue.maxReceiveCount - 1;
    shop.embedded.lambda.wrapDeliveries(({ functionName }, proceed) =>
      died && functionName.includes('-group-') && throttles-- > 0 ? fail('throttled') : proceed(),
    );
    await shop.send('PAID', { orderId: 'A1' }, { messageGroup: 'A' });
    await shop.runUntilIdle();
    expect(await totalPoints(shop)).toBe(10);
    expect(await shop.tickets()).toMatchObject([{ key: 'A1', failure: { reason: 'incomplete' } }]);
  });

  test('so it is when the tickets cannot be stored at first', () =>
    expectTickets(
      () => [{ after: firstTime(() => fail('bulk write')) }],
      /bulk write|may not have run/,
      (shop) =>
        shop.faults.fail(
          { action: 'PutItem', when: ({ Item }) => Item.held && shop.clock.now() === START },
          { name: 'Down' },
        ),
    ));
});

describe('with an after hook, a replayed ticket and the line behind it', () => {
  async function replayLine(dies, failsOnce) {
    let fixed = false;
    const after = () => (fixed && dies-- > 0 ? shop.platformFor('test-dev-group-journal').exit() : undefined);
    const shop = await startOperator([
      journal({ middleware: { invocation: [{ after }] } }, (step, { attempt }) => {
        if (!fixed) throw new PermanentError('bug');
        if (step === failsOnce && attempt === 1) fail();
      }),
    ]);
    for (const step of ['A1', 'A2', 'A3']) await shop.send('STEP', { step }, { messageGroup: 'A' });
    await shop.runUntilIdle();
    fixed = true;
    await sendOnly(shop.operations, (await shop.operations.createReplay({ selection: ALL })).id);
    await shop.runUntilIdle();
    expect((await shop.tables()).orders).toMatchObject([{ steps: ['A1', 'A2', 'A3'] }]);
    return (await shop.tickets()).map(({ key, failure }) => `${key} ${failure.reason}`).sort();
  }

  test('get incomplete tickets if the function dies in the hook', async () => {
    expect(await replayLine(1)).toEqual(['A1 incomplete', 'A2 incomplete', 'A3 incomplete']);
  });

  test('get none because one of them is retried', async () => {
    expect(await replayLine(0, 'A3')).toEqual([]);
  });
});

test('a handler that overruns gives its neighbours no tickets, once the after hook has run', async () => {
  async function overrun() {
    await vi.waitFor(async () => expect(await totalPoints(shop)).toBe(40), 10_000);
    shop.clock.advanceTo(START + 3_000);
    await new Promise(() => {});
  }
  const options = { timeout: '4s', retry: { max: 0 }, middleware: { invocation: [{ after() {} }] } };
  const shop = await startOperator([points(options, ({ orderId }) => orderId === 'A5' && overrun())]);
  await shop.order(5);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ key: 'A5', failure: { reason: 'exhausted' } }]);
});

test('a message that middleware kept from its handler is not compensated', async () => {
  const middleware = { message: [{ before: ({ event }) => event.payload }] };
  const shop = await startOperator([points({ middleware, retry: { max: 0 } }, undefined, () => {})]);
  await shop.order(1);
  await shop.runUntilIdle();
  expect((await shop.tickets()).map(({ compensation }) => compensation)).toEqual([undefined]);
});

test('log lines carry the group, key, message ID and attempt, and secrets are read by name', async () => {
  const then = async (_, { log, secret }) => log.info('Calling', { length: (await secret('api')).length });
  const lines = (await run({}, then, { secrets: { api: 'shop/api' } })).logs();
  const fields = { group: 'points', key: 'A1', messageId: 'M1', attempt: 1 };
  expect(lines.filter(({ messageId }) => messageId === 'M1')).toMatchObject([
    { ...fields, message: 'Calling', length: 6 },
    { ...fields, message: 'Handled' },
  ]);
});
