import { describe, expect, test } from 'vitest';
import { PermanentError } from '../../lib/index.ts';
import { errorReply, ServiceError } from '../../lib/local/aws/reply.ts';
import { fail, journal, points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

const A1 = { orderId: 'A1' };
const REFUSED = { name: 'ServiceUnavailable' };

describe.each(['claim', 'commit'])('in %s mode', (idempotency) => {
  test('lost responses to the claim and the commit give one effect, and no wait', async () => {
    const shop = await startHarness([points({ idempotency })]);
    shop.faults.loseResponse({ action: 'PutItem', times: 1 });
    const commit = shop.faults.loseResponse({ action: 'TransactWriteItems', times: 1 });
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect([commit.hits(), await totalPoints(shop), shop.clock.now()]).toEqual([1, 10, START]);
  });

  test('a commit whose every response is lost is not repeated', async () => {
    const shop = await startHarness([points({ idempotency })]);
    shop.faults.loseResponse({ action: 'TransactWriteItems' });
    for (const userId of ['u1', 'u2']) await shop.send('PAID', { orderId: userId, userId });
    await shop.runUntilIdle();
    expect([await totalPoints(shop), await shop.held()]).toEqual([20, []]);
  });

  test('a transaction conflict retries the commit alone, and is no failure', async () => {
    let runs = 0;
    const shop = await startHarness([points({ idempotency, retry: { max: 0 } }, () => runs++)]);
    shop.faults.conflict({ action: 'TransactWriteItems', times: 3 }, 1);
    for (const userId of ['u1', 'u2']) await shop.send('PAID', { orderId: userId, userId });
    await shop.runUntilIdle();
    expect([runs, await totalPoints(shop), await shop.held()]).toEqual([2, 20, []]);
  });

  test('a commit that DynamoDB cannot take spends no attempt', async () => {
    const shop = await startHarness([points({ idempotency, retry: { max: 0 } })]);
    shop.faults.fail({ action: 'TransactWriteItems', times: 2 }, REFUSED);
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect([await totalPoints(shop), await shop.held()]).toEqual([10, []]);
  });

  test('after a permanent error the message stays until the DLQ has it, and runs once', async () => {
    let runs = 0;
    const shop = await startHarness([
      points({ idempotency }, () => Promise.reject(new PermanentError(`run ${++runs}`))),
    ]);
    shop.faults.fail({ action: 'SendMessage', times: 2 }, REFUSED);
    await shop.send('PAID', A1);
    await shop.runUntilIdle();
    expect([runs, await shop.tickets()]).toMatchObject([1, [{ failure: { error: { message: 'run 1' } } }]]);
  });
});

test('a retry keeps to its delay when the visibility cannot be changed', async () => {
  const shop = await startHarness([points({ retry: { delays: ['10m'] } }, (_, { attempt }) => attempt > 1 || fail())]);
  shop.faults.fail({ action: 'ChangeMessageVisibilityBatch', times: 1 }, REFUSED);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect((await shop.markers())[0].attempts.map(({ at }) => at - START)).toEqual([0, 600_000]);
});

function throttle(shop, deliveries) {
  let left = deliveries;
  shop.embedded.lambda.wrapDeliveries(({ functionName }, proceed) =>
    functionName.includes('-group-') && left-- > 0 ? fail('throttled') : proceed(),
  );
}

test('receives without an invocation spend no attempt, though SQS redrives the message', async () => {
  const shop = await startHarness([points({ retry: { max: 0 } })]);
  throttle(shop, 10);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toEqual([10, []]);
});

test('a message that never reaches its function ends as a ticket, but only after three days', async () => {
  const shop = await startHarness([points({ timeout: '15m', retry: { max: 0 } })]);
  throttle(shop, Number.POSITIVE_INFINITY);
  await shop.send('PAID', A1);
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([{ failure: { reason: 'undeliverable' } }]);
  expect((shop.clock.now() - START) / 3_600_000).toBe(72);
});

test('an ordered message that SQS redrives before any invocation is not overtaken once it is drained', async () => {
  const shop = await startHarness([journal({ retry: { max: 0 }, batchSize: 1 })]);
  throttle(shop, 5);
  for (const step of ['A1', 'A2', 'A3']) await shop.send('STEP', { step }, { messageGroup: 'A' });
  await shop.runUntilIdle();
  expect((await shop.tables()).orders[0].steps).toEqual(['A1', 'A2', 'A3']);
});

test('a line does not move while a message that belongs in it is still in the DLQ', async () => {
  const shop = await startHarness([journal({ retry: { max: 0 }, batchSize: 2 })]);
  throttle(shop, 8);
  shop.faults.fail(
    { action: 'TransactWriteItems', when: (input) => JSON.stringify(input).includes('A2\\"'), times: 1 },
    REFUSED,
  );
  for (const step of ['A1', 'A2']) await shop.send('STEP', { step }, { messageGroup: 'A' });
  await shop.runFor('1470s');
  expect(await shop.held()).toMatchObject([{ redriven: true }]);
  await shop.send('STEP', { step: 'A3' }, { messageGroup: 'A' });
  await shop.runFor('20m');
  expect((await shop.tables()).orders[0].steps).toEqual(['A1', 'A2', 'A3']);
});

test("a slow claim does not hold up the other messages' commits", async () => {
  const shop = await startHarness([points()]);
  let meanwhile: number;
  shop.faults.waitBefore({ action: 'PutItem', times: 1 }, async () => {
    await shop.clock.sleep(1_000);
    meanwhile = await totalPoints(shop);
  });
  for (const userId of ['u1', 'u2']) await shop.send('PAID', { orderId: userId, userId });
  await shop.runUntilIdle();
  expect([meanwhile, await totalPoints(shop)]).toEqual([10, 20]);
});

test.each(['ThrottlingError', 'ProvisionedThroughputExceeded'])(
  'an item that is throttled with %s holds up only its own message, and spends no attempt',
  async (Code) => {
    const runs = [];
    const shop = await startHarness([points({ retry: { max: 0 } }, ({ userId }) => runs.push(userId))]);
    const isHot = ({ Update }) => Update?.Key.userId.S === 'hot';
    const throttled = shop.faults.add({ when: ({ TransactItems }) => TransactItems?.some(isHot) }, ({ input }) => {
      const CancellationReasons = input.TransactItems.map((write) => ({ Code: isHot(write) ? Code : 'None' }));
      const members = { CancellationReasons };
      return errorReply('dynamodb', new ServiceError('TransactionCanceledException', 'Throttled', { members }));
    });
    for (const userId of ['hot', ...'abcdefghi']) await shop.send('PAID', { orderId: userId, userId });
    await shop.settle();
    expect([await totalPoints(shop), runs.length]).toEqual([90, 10]);
    throttled.clear();
    await shop.runUntilIdle();
    expect([await totalPoints(shop), runs.length, await shop.held()]).toEqual([100, 11, []]);
  },
);
