import { setTimeout as sleep } from 'node:timers/promises';
import { GetCommand, NumberValue } from '@aws-sdk/lib-dynamodb';
import { describe, expect, test } from 'vitest';
import { toRemember } from '../../lib/core/marker.ts';
import { PermanentError, stateMachine } from '../../lib/index.ts';
import { deliver } from '../support/deliver.ts';
import { fail, latch, points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';
import { gateway, stepWrite } from '../support/steps.ts';
import { startBatches } from './batch-rig.ts';

async function paid(group, order = {}) {
  const shop = await startHarness([group]);
  await shop.send('PAID', { orderId: 'A1', ...order });
  await shop.runUntilIdle();
  return shop;
}

describe('a step that has returned', () => {
  test('is not called again in 17 attempts, and the compensation gets its result', async () => {
    const bank = gateway();
    let seen = {};
    const shop = await paid(
      points(
        {},
        async (_, { step }) => {
          await step('charge', bank.call('charge'));
          await step('book', bank.call('book', fail));
          await step('mail', bank.call('mail'));
        },
        (_, { steps }) => {
          seen = steps;
        },
      ),
    );
    expect(bank.names()).toEqual(['charge', ...Array(17).fill('book')]);
    expect(new Set(bank.keys('book')).size).toBe(1);
    expect({ ...seen }).toEqual({
      charge: { state: 'done', result: { id: 'charge-1' } },
      book: { state: 'unknown', idempotencyKey: bank.keys('book')[0] },
    });
    expect([seen.mail, seen.constructor, await totalPoints(shop)]).toEqual([undefined, undefined, 0]);
    expect(JSON.stringify(shop.logs())).not.toContain('charge-1');
  });

  test('gives the first run the same value as later ones', async () => {
    class Receipt {
      id = 'r1';
      print() {}
    }
    const results = [];
    await paid(
      points({}, async (_, { step, attempt }) => {
        const all = await step('all', () => ({
          at: new Date(0),
          long: 2n ** 63n,
          exact: NumberValue.from('0.10000000000000000001'),
          bytes: Buffer.from('hi'),
          map: new Map([['a', new Set([1.5])]]),
          receipt: new Receipt(),
          absent: undefined,
        }));
        results.push([structuredClone(all), await step('nothing', () => {}), await step('null', () => null)]);
        all.receipt.id = 'changed';
        if (attempt === 1) fail();
      }),
    );
    const all = {
      at: '1970-01-01T00:00:00.000Z',
      long: '9223372036854775808',
      exact: '0.10000000000000000001',
      bytes: 'aGk=',
      map: { a: [1.5] },
      receipt: { id: 'r1' },
    };
    expect(results).toStrictEqual(Array(2).fill([all, undefined, null]));
  });

  test('is not repeated when an early message is woken', async () => {
    const bank = gateway();
    const lifecycle = stateMachine({ initial: 'created', moves: { created: ['paid'], paid: [] }, wait: '1h' });
    const shop = await startHarness([
      points({ uses: { accounts: 'write', orders: 'write' } }, async ({ orderId }, { step, tx, tables }) => {
        if (orderId === 'paid') await step('charge', bank.call('charge'));
        tx.move(lifecycle, { TableName: tables.orders, Key: { orderId: 'A1' }, to: orderId });
      }),
    ]);
    await shop.send('PAID', { orderId: 'paid' });
    await shop.runFor('10m');
    expect(await shop.held()).toMatchObject([{ status: 'parked' }]);
    await shop.send('PAID', { orderId: 'created' });
    await shop.runUntilIdle();
    expect([await totalPoints(shop), bank.names()]).toEqual([20, ['charge']]);
  });

  test('is not repeated after a lost race', async () => {
    const bank = gateway();
    const shop = await startHarness([
      points({ uses: { accounts: 'write', stock: 'write' } }, async (_, { step, tx, db, tables }) => {
        const item = { TableName: tables.stock, Key: { sku: 'S' } };
        const { version = 0 } = (await db.send(new GetCommand(item))).Item ?? {};
        await step('charge', bank.call('charge'));
        tx.update({
          ...item,
          UpdateExpression: 'SET version = :next',
          ConditionExpression: 'attribute_not_exists(version) OR version = :read',
          ExpressionAttributeValues: { ':read': version, ':next': version + 1 },
        });
      }),
    ]);
    for (const orderId of ['A1', 'A2', 'A3']) await shop.send('PAID', { orderId });
    await shop.runUntilIdle();
    expect(shop.events.some(({ why }) => why === 'lost-race')).toBe(true);
    expect([(await shop.tables()).stock, bank.names().length]).toEqual([[{ sku: 'S', version: 3 }], 3]);
    expect(new Set(bank.keys('charge')).size).toBe(3);
  });
});

describe("a step's record", () => {
  test('has the beginning before the call, and no expiry until the key is handled', async () => {
    const seen = [];
    const shop = await startHarness([
      points({}, async (_, { step, attempt }) => {
        await step('charge', async () => seen.push(...(await shop.markers())));
        if (attempt === 1) fail();
      }),
    ]);
    await shop.send('PAID', { orderId: 'A1' });
    await shop.settle();
    seen.push(...(await shop.markers()));
    await shop.runUntilIdle();
    seen.push(...(await shop.markers()));
    expect(seen.map(({ state, steps, expiresAt }) => [state, steps[0].result, expiresAt !== undefined])).toEqual([
      ['claimed', undefined, false],
      ['waiting', '1', false],
      ['done', '1', true],
    ]);
  });

  test('costs two writes a step, shared by steps that run side by side, and none without steps', async () => {
    const writes = async (handle) => {
      const shop = await startHarness([points({}, handle)]);
      const fault = shop.faults.waitBefore({ when: ({ Item }) => Item?.state?.S === 'claimed' }, () => {});
      await shop.send('PAID', { orderId: 'A1' });
      await shop.runUntilIdle();
      return [fault.hits() - 1, (await shop.markers())[0].steps?.map(({ result }) => result)];
    };
    expect(await writes(() => {})).toEqual([0, undefined]);
    expect(await writes((_, { step }) => step('a', () => 1).then(() => step('b', () => 2)))).toEqual([4, ['1', '2']]);
    const together = (_, { step }) => Promise.all([1, 2, 3].map((n) => step(`item ${n}`, () => n)));
    expect(await writes(together)).toEqual([3, ['1', '2', '3']]);
  });

  test("is left out of an instance's memory", async () => {
    const shop = await paid(points({}, (_, { step }) => step('charge', () => 'receipt')));
    const [done] = await shop.markers();
    expect(toRemember(done)).toEqual({ ...done, steps: undefined });
    // A claim made from a waiting marker without its steps would erase them.
    expect(toRemember({ ...done, state: 'waiting' })).toBeUndefined();
  });

  // The last two leave the run in doubt about its own write.
  test.each([
    ['the beginning is refused', 'begun', (faults, match) => faults.fail(match), 1],
    ['the result is refused', 'done', (faults, match) => faults.fail(match), 1],
    ['one answer to the beginning is lost', 'begun', (faults, match) => faults.loseResponse({ ...match, times: 1 }), 0],
    ['one answer to the result is lost', 'done', (faults, match) => faults.loseResponse({ ...match, times: 1 }), 0],
    ['all answers to the beginning are lost', 'begun', (faults, match) => faults.loseResponse(match), 1],
    ['all answers to the result are lost', 'done', (faults, match) => faults.loseResponse(match), 1],
  ])('if %s, the call is made once and no attempt is spent', async (_, state, inject, freeRuns) => {
    const bank = gateway();
    const shop = await startHarness([
      points({ retry: { max: 0 } }, async (_, { step, tx, tables }) => {
        // An ordinary mistake, which must not commit the order as unpaid.
        const charge = await step('charge', bank.call('charge')).catch(() => ({ id: 'unpaid' }));
        tx.put({ TableName: tables.accounts, Item: { userId: charge.id, points: 0 } });
      }),
    ]);
    inject(shop.faults, stepWrite(state));
    await shop.send('PAID', { orderId: 'A1' });
    await shop.runUntilIdle();
    const [marker] = await shop.markers();
    expect((await shop.tables()).accounts.map(({ userId }) => userId).sort()).toEqual(['charge-1', 'u1']);
    expect([bank.names(), marker.spent, marker.steps[0].calls]).toEqual([['charge'], 0, 1]);
    expect(marker.attempts.flatMap(({ error }) => error?.slice(0, 40) ?? [])).toEqual(
      Array(freeRuns).fill('StoreFailure: A step could not be stored'),
    );
  });
});

describe('a worker that has lost its key', () => {
  async function overtaken(handle) {
    const shop = await startHarness([points({}, (_, context) => handle(context, takeOver))]);
    let theirs = {};
    async function takeOver() {
      const [{ group, ...marker }] = await shop.markers();
      theirs = { ...marker, token: 'another' };
      await shop.stores.table.write([shop.stores.table.put(theirs)]);
    }
    await shop.send('PAID', { orderId: 'A1' });
    await shop.settle();
    expect([await shop.markers(), await totalPoints(shop)]).toEqual([[{ group: 'points', ...theirs }], 0]);
    return shop;
  }

  test('makes no call', async () => {
    const bank = gateway();
    await overtaken(async ({ step }, takeOver) => {
      await takeOver();
      await step('charge', bank.call('charge')).catch(() => {});
      await step('book', bank.call('book')).catch(() => {});
    });
    expect(bank.names()).toEqual([]);
  });

  test('makes no call once its lease has run out, even if nobody has taken the key yet', async () => {
    const bank = gateway();
    const group = points({}, (_, { step }) => step('charge', bank.call('charge')));
    const shop = await startHarness([group]);
    shop.faults.waitAfter(stepWrite('begun'), () => shop.clock.advanceTo(shop.clock.now() + 60_000));
    expect(await deliver(shop, group, { orderId: 'A1' })).toMatchObject({ run: { error: { name: 'LeaseLost' } } });
    const [{ steps, spent }] = await shop.markers();
    expect([bank.names(), steps, spent]).toEqual([[], undefined, 0]);
  });

  test('repeats, as its successor, only the call that had not been recorded', async () => {
    const bank = gateway();
    const [reached, frozen] = [latch(), latch()];
    const group = points({}, async (_, { step }) => {
      await step('charge', bank.call('charge'));
      await step(
        'book',
        bank.call('book', () => bank.keys('book').length === 1 && (reached.open() ?? frozen.opened)),
      );
    });
    const shop = await startHarness([group]);
    const first = deliver(shop, group, { orderId: 'A1' });
    await reached.opened;
    shop.clock.advanceTo(shop.clock.now() + 60_000);
    expect(await deliver(shop, group, { orderId: 'A1' })).toMatchObject({ outcome: 'handled' });
    frozen.open();
    expect(await first).toMatchObject({ outcome: 'duplicate' });
    expect([bank.names(), new Set(bank.keys('book')).size]).toEqual([['charge', 'book', 'book'], 1]);
    expect([(await shop.markers())[0].steps[1].result, await totalPoints(shop)]).toEqual(['{"id":"book-2"}', 10]);
  });

  test('stores no result', async () => {
    const shop = await overtaken(({ step }, takeOver) => step('charge', takeOver).catch(() => {}));
    expect((await shop.markers())[0].steps[0].doneAt).toBeUndefined();
  });
});

describe('a call that is under way when its handler ends', () => {
  test('is waited for and stored, although another step has thrown', async () => {
    const bank = gateway();
    const failed = latch();
    const shop = await paid(
      points({}, (_, { step, attempt }) =>
        Promise.all([
          step(
            'charge',
            bank.call('charge', () => failed.opened.then(() => sleep(5))),
          ),
          step('book', () => attempt === 1 && fail()),
        ]).finally(failed.open),
      ),
    );
    expect([bank.names(), await totalPoints(shop)]).toEqual([['charge'], 10]);
  });

  test('fails the run if nobody awaited it and it throws', async () => {
    const shop = await paid(
      points({}, (_, { step, attempt }) => void step('charge', () => sleep(5).then(() => attempt > 1 || fail()))),
    );
    expect(await shop.markers()).toMatchObject([{ state: 'done', spent: 1, steps: [{ calls: 2, result: 'true' }] }]);
  });

  test('keeps the key until the lease ends if it hangs, and is repeated with the same step key', async () => {
    const bank = gateway();
    const hung = latch();
    const shop = await paid(
      points({ timeout: '1s' }, async (_, { step, attempt }) => {
        const charge = step(
          'charge',
          bank.call('charge', () => attempt === 1 && hung.opened),
        );
        charge.catch(() => {});
        if (attempt === 1) await step('check', () => Promise.reject(new PermanentError('no')));
      }),
    );
    hung.open();
    await sleep(5);
    const [{ state, attempts, steps }] = await shop.markers();
    expect([state, steps[0].result, attempts[0].error]).toEqual([
      'done',
      '{"id":"charge-2"}',
      expect.stringContaining('A step ignored its signal'),
    ]);
    expect(bank.keys('charge')).toEqual(Array(2).fill(steps[0].idempotencyKey));
  });

  test('is not begun once the run has ended', async () => {
    const bank = gateway();
    let late = fail;
    const shop = await paid(
      points({}, (_, { step }) => {
        late = step;
      }),
    );
    await expect(late('charge', bank.call('charge'))).rejects.toThrow('came after its run had ended');
    expect([bank.names(), (await shop.markers())[0].steps]).toEqual([[], undefined]);
  });
});

test('a call of handleBatch that is split repeats no step, not even one that was under way when it threw', async () => {
  const bank = gateway();
  const jobs = await startBatches({ retry: { max: 1 } }, (batch) =>
    Promise.all(
      batch.map(({ payload: { id }, step }) =>
        id === 'm5'
          ? Promise.reject(new Error('boom'))
          : step(
              'charge',
              bank.call(id, () => sleep(5)),
            ),
      ),
    ),
  );
  await jobs.sendMany(8);
  await jobs.runUntilIdle();
  const others = ['m0', 'm1', 'm2', 'm3', 'm4', 'm6', 'm7'];
  expect(jobs.sink.length).toBeGreaterThan(4);
  expect([bank.names().sort(), (await jobs.done()).sort(), await jobs.ticketed()]).toEqual([others, others, ['m5']]);
});

test('a step that fails its entry of a batch has not returned, so the next attempt calls it again', async () => {
  const bank = gateway();
  const jobs = await startBatches({}, (batch) =>
    Promise.all(
      batch.map(({ payload: { id }, step, attempt, fail: failEntry }) =>
        step('charge', (call) =>
          bank
            .call(
              id,
              () => id === 'm1' && attempt === 1 && fail(),
            )(call)
            .catch(failEntry),
        ),
      ),
    ),
  );
  await jobs.sendMany(3);
  await jobs.runUntilIdle();
  expect([bank.names().sort(), await jobs.spent()]).toEqual([['m0', 'm1', 'm1', 'm2'], { m1: 1 }]);
  expect([(await jobs.done()).length, await jobs.ticketed()]).toEqual([3, []]);
});

test('the entries of a call that ran out of time before their steps spend no attempt', async () => {
  const bank = gateway();
  const jobs = await startBatches({ timeout: '1s' }, async (batch) => {
    if (jobs.sink.length === 1) await new Promise((resolve) => batch[0].signal.addEventListener('abort', resolve));
    await Promise.all(batch.map(({ payload, step }) => step('charge', bank.call(payload.id))));
  });
  await jobs.sendMany(3);
  await jobs.runUntilIdle();
  expect([bank.names().sort(), await jobs.spent()]).toEqual([['m0', 'm1', 'm2'], {}]);
});

test('a run that times out because a step was slow to store spends no attempt', async () => {
  const bank = gateway();
  const group = points({ timeout: '8s', retry: { max: 0 }, breaker: false }, async (_, { step }) => {
    await step('charge', bank.call('charge'));
    await step('book', bank.call('book'));
  });
  const shop = await startHarness([group]);
  shop.faults.waitAfter({ ...stepWrite('done'), times: 1 }, () => shop.clock.advanceTo(shop.clock.now() + 6_100));
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  expect([bank.names(), await totalPoints(shop), await shop.held()]).toEqual([['charge', 'book'], 10, []]);
});

test('a step that had no time to make its call fails the run, even if the handler catches that', async () => {
  const bank = gateway();
  const shop = await paid(
    points({ timeout: '1s' }, async (_, { step, signal, attempt }) => {
      if (attempt === 1) await new Promise((resolve) => signal.addEventListener('abort', resolve));
      await step('charge', bank.call('charge')).catch(() => {});
    }),
  );
  expect([bank.names(), await totalPoints(shop)]).toEqual([['charge'], 10]);
});

describe("a handler's mistake", () => {
  const cycle = {};
  cycle.self = cycle;
  const many = async (step, count, result) => {
    for (let n = 0; n < count; n++) await step(`item ${n}`, () => result);
  };

  test.each([
    ['one name twice', (step) => step('a', () => 1).then(() => step('a', () => 2)), 'is used twice in one run'],
    ['one name side by side', (step) => Promise.all([step('a', () => 1), step('a', () => 2)]), 'is used twice'],
    ['no name', (step) => step('', () => 1), 'needs a name of 1 to 100'],
    ['a promise for a function', (step) => step('a', Promise.resolve(1)), 'needs a function'],
    ['too many steps', (step) => many(step, 51), 'step("item 50") is one more than the 50 steps'],
    [
      'a large result',
      (step) => step('a', () => '字'.repeat(5_461)),
      'has 16385 bytes as JSON, but a step may have 16384',
    ],
    ['large results', (step) => many(step, 3, 'x'.repeat(16_382)), 'brings the steps to 49152 bytes'],
    ['a cycle', (step) => step('a', () => ({ cycle })), 'its result.cycle.self leads back'],
    ['a response', (step) => step('a', () => new Response('ok')), 'returned, but its result is an instance of'],
    ['a broken toJSON', (step) => step('a', () => ({ toJSON: fail })), 'its result could not be read: boom'],
  ])('%s makes a ticket at once, even if the error is caught', async (_, use, text) => {
    const shop = await paid(points({}, (_, { step }) => use(step).catch(() => {}), fail));
    const [{ failure, compensation }] = await shop.tickets();
    expect(failure.error.message).toContain(text);
    expect([failure.attempts.length, compensation, await totalPoints(shop)]).toEqual([1, undefined, 0]);
  });

  test('a write inside a step, which a later attempt would lose, is refused, but not one beside it', async () => {
    const inside = latch();
    const shop = await startHarness([
      points({}, ({ orderId }, { step, tx, tables }) => {
        const write = () => tx.put({ TableName: tables.accounts, Item: { userId: orderId, points: 1 } });
        if (orderId === 'inside') return step('charge', () => sleep(1).then(write));
        return Promise.all([step('charge', () => inside.open() ?? sleep(5)), inside.opened.then(write)]);
      }),
    ]);
    for (const orderId of ['inside', 'beside']) await shop.send('PAID', { orderId });
    await shop.runUntilIdle();
    expect((await shop.tickets()).map(({ failure }) => failure.error.message)).toEqual([
      expect.stringContaining('tx.put is inside step("charge"), which a later attempt skips'),
    ]);
    expect(await totalPoints(shop)).toBe(11);
  });

  test('is none if it tries a step again that has thrown', async () => {
    const shop = await paid(points({}, (_, { step }) => step('a', () => fail()).catch(() => step('a', () => 2))));
    expect(await shop.markers()).toMatchObject([{ state: 'done', spent: 0, steps: [{ calls: 2, result: '2' }] }]);
  });

  test("a step in 'commit' mode is refused before its call", async () => {
    const bank = gateway();
    const options = { idempotency: 'commit', retry: { max: 1 } };
    const shop = await paid(points(options, (_, { step }) => step('charge', bank.call('charge')).catch(() => {})));
    expect((await shop.tickets())[0].failure.error.message).toBe(
      "functions/consumers/points.ts: step needs a claim on the key, but idempotency is 'commit'. Remove that option.",
    );
    expect(bank.names()).toEqual([]);
  });
});
