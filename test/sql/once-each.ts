import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { digest } from '../../lib/core/digest.ts';
import { DependencyError, PermanentError } from '../../lib/core/errors.ts';
import { isOutageError } from '../../lib/core/outage-error.ts';
import { RUN_LINK } from '../../lib/core/run-link.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { fail, Paid } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, at) => from + at);

/** An entry as `handleBatch` gets it, whose key is also its amount. `end` stands for the end of its run. */
function entryFor(cents: number, signal: AbortSignal) {
  const tasks = [];
  const lateWrites = [];
  let failed = false;
  return {
    group: 'points',
    key: `${cents}`,
    idempotencyKey: digest(`${cents}`),
    signal,
    payload: { cents },
    lateWrites,
    fail() {
      failed = true;
    },
    end: (committed: boolean) => tasks.map((task) => task(committed)),
    [RUN_LINK]: {
      join: (call) => call,
      afterRun: (task) => tasks.push(task),
      onLateWrite: (error) => lateWrites.push(error),
      hasFailed: () => failed,
    },
  };
}

const batchOf = (amounts: number[], signal = new AbortController().signal) =>
  amounts.map((cents) => entryFor(cents, signal));
/** The same key as `handle` gets it. */
function contextOf(cents: number) {
  const [entry] = batchOf([cents]);
  return { ...entry, [RUN_LINK]: { ...entry[RUN_LINK], hasFailed: undefined } };
}
const amountsOf = (entries) => entries.map(({ payload }) => payload.cents);
const bookAll = (db, fresh) => db.query(`INSERT INTO ledger VALUES (${amountsOf(fresh).join('), (')})`);

/** A part of `guard.real.test.ts`, so that it runs on the servers that that file has started. */
export function describeOnceEach({ database, open, query, ledger, breakingAtCommit, allowStrayRejections }) {
  const keysOf = async (group: string) =>
    (await query(`SELECT readable_key FROM splashdown_handled WHERE group_name = '${group}'`))
      .map((row) => Number(row.readable_key))
      .sort((a, b) => a - b);

  describe('onceEach', () => {
    test('the work gets the entries whose keys are new, in their order, whichever method recorded the others', async () => {
      const { guard } = open(1);
      await guard.onceEach(batchOf([2, 5]), bookAll);
      await guard.once(contextOf(3), (db) => bookAll(db, batchOf([3])));
      let given: number[];
      const result = await guard.onceEach(batchOf([6, 5, 4, 3, 2, 1]), (db, fresh) => {
        given = amountsOf(fresh);
        return bookAll(db, fresh.splice(0));
      });
      expect([given, result]).toEqual([[6, 4, 1], { committed: 3, duplicates: 3 }]);
      expect(await guard.once(contextOf(4), () => fail())).toBe('duplicate');
      expect(await guard.onceEach(batchOf([1, 6]), () => fail())).toEqual({ committed: 0, duplicates: 2 });
      expect(await guard.onceEach([], () => fail())).toEqual({ committed: 0, duplicates: 0 });
      expect(await ledger()).toEqual(range(1, 6));
    });

    test('instances whose batches overlap in different orders book each key once, and none fails', async () => {
      const guards = range(1, 6).map(() => open(1).guard);
      for (const round of range(0, 4)) {
        const batches = guards.map((_, at) => range(100 * round + 10 * at + 1, 100 * round + 10 * at + 50));
        await Promise.all(
          guards.map((guard, at) => guard.onceEach(batchOf(at % 2 ? batches[at].reverse() : batches[at]), bookAll)),
        );
      }
      expect(await ledger()).toEqual(range(1, 500));
    });

    test.each(['REPEATABLE READ', 'READ COMMITTED', 'READ UNCOMMITTED', 'SERIALIZABLE'])(
      'under %s, a key whose first transaction is open and then fails is booked by the batch that waited',
      async (level) => {
        const { pool, guard } = open(1);
        await pool.query(`${database.isolation} ISOLATION LEVEL ${level}`);
        // The recorded key comes first, so that the batch meets it before the one that it has to wait for.
        const [recorded, held, free] = [1, 2, 3].sort((a, b) => (digest(`${a}`) < digest(`${b}`) ? -1 : 1));
        await guard.onceEach(batchOf([recorded]), bookAll);
        let waiting: Promise<unknown>;
        const failing = open(1).guard.onceEach(batchOf([held]), async (db, fresh) => {
          await bookAll(db, fresh);
          waiting = guard.onceEach(batchOf([free, held, recorded]), bookAll);
          await sleep(100);
          fail();
        });
        await expect(failing).rejects.toThrow(/^boom$/);
        expect(await waiting).toEqual({ committed: 2, duplicates: 1 });
        expect(await ledger()).toEqual([1, 2, 3]);
      },
    );

    test('a batch of 10,000 with the longest keys fits, also when one is recorded', async () => {
      const { guard } = open(1);
      const long = (amounts) => batchOf(amounts).map((entry) => ({ ...entry, key: '长'.repeat(100) }));
      await guard.onceEach(long([5_000]), bookAll);
      expect(await guard.onceEach(long(range(1, 10_000)), bookAll)).toEqual({ committed: 9_999, duplicates: 1 });
      expect(await ledger()).toEqual(range(1, 10_000));
    });

    test('an entry that has failed is left out, and its retry is no duplicate', async () => {
      const { guard } = open(1);
      const batch = batchOf([1, 2, 3]);
      batch[1].fail();
      expect(await guard.onceEach(batch, bookAll)).toEqual({ committed: 2, duplicates: 0 });
      expect(await keysOf('points')).toEqual([1, 3]);
      await guard.onceEach(batchOf([2]), bookAll);
      expect(await ledger()).toEqual([1, 2, 3]);
    });

    test('an entry that fails inside the work undoes all of it, and that is an error if others are left', async () => {
      const { guard } = open(1);
      const failFirst = (db, fresh) => bookAll(db, fresh).then(fresh[0].fail);
      await expect(guard.onceEach(batchOf([1, 2]), failFirst)).rejects.toThrow('key "1" failed before onceEach()');
      expect(await guard.onceEach(batchOf([1]), failFirst)).toEqual({ committed: 0, duplicates: 0 });
      expect([await ledger(), await keysOf('points')]).toEqual([[], []]);
    });

    test('a key that comes twice, and work that does not look at what is fresh, are refused', async () => {
      const { guard } = open(1);
      const batch = batchOf([1, 2, 3]);
      await expect(guard.onceEach([...batch, batch[0]], bookAll)).rejects.toThrow('the key "1" twice');
      await expect(guard.onceEach(batch, (db) => bookAll(db, batch))).rejects.toThrow('no second parameter');
      await guard.onceEach([batch[2]], bookAll);
      await expect(guard.onceEach(batch, bookAll)).rejects.toThrow('called twice for the key "3"');
      await guard.onceEach(batch.slice(0, 2), bookAll);
      await expect(guard.onceEach([{ ...batch[0] }], bookAll)).rejects.toThrow('called twice for the key "1"');
      expect(await ledger()).toEqual([1, 2, 3]);
    });

    test.each([
      ['before', 3],
      ['after', 0],
    ])(
      'a connection that breaks %s the COMMIT is an outage, and the next attempt books %i',
      async (when, committed) => {
        const { guard } = open(1, await breakingAtCommit(when));
        await expect(guard.onceEach(batchOf([1, 2, 3]), bookAll)).rejects.toThrow(DependencyError);
        expect(await guard.onceEach(batchOf([1, 2, 3]), bookAll)).toMatchObject({ committed });
        expect(await ledger()).toEqual([1, 2, 3]);
      },
    );

    test.each([
      ['a bad row', (db) => db.query("INSERT INTO ledger VALUES (3), ('many')"), /many/, false],
      ['a COMMIT', (db) => db.query('COMMIT'), /would end the transaction of onceEach\(\)/, false],
      ['a statement that nobody awaits', (db) => void db.query('SELECT 1'), /inside onceEach\(\) returned/, false],
      ['a lost connection', (db) => db.query(database.endOwnConnection), /was lost/, true],
    ])('work with %s records no key', async (_, more, message, outage) => {
      const { guard } = open(1);
      const batch = batchOf([1, 2]);
      const error = await guard.onceEach(batch, (db, fresh) => bookAll(db, fresh).then(() => more(db))).catch((e) => e);
      expect([error.message, isOutageError(error)]).toEqual([expect.stringMatching(message), outage]);
      expect(await guard.onceEach(batch, bookAll)).toMatchObject({ committed: 2 });
      expect(await ledger()).toEqual([1, 2]);
    });

    test('the signal of any entry ends the work, and frees all keys', async () => {
      const { guard } = open(1);
      const deadline = new AbortController();
      const hanging = guard.onceEach([...batchOf([1]), ...batchOf([2], deadline.signal)], async (db, fresh) => {
        await bookAll(db, fresh);
        setImmediate(() => deadline.abort(new Error('Out of time')));
        await db.query(database.sleep);
      });
      await expect(hanging).rejects.toThrow(/^Out of time$/);
      await guard.onceEach(batchOf([1, 2], AbortSignal.timeout(5_000)), bookAll);
      expect(await ledger()).toEqual([1, 2]);
    });

    test('a statement after the commit is held against the fresh keys, and no others', async () => {
      const { guard } = open(1);
      await guard.onceEach(batchOf([1]), bookAll);
      const batch = batchOf([1, 2, 3]);
      let stale: unknown;
      await guard.onceEach(batch, (db, fresh) => {
        stale = db;
        return bookAll(db, fresh);
      });
      await expect(bookAll(stale, batch)).rejects.toThrow('came after onceEach() had committed');
      expect(batch.map(({ lateWrites }) => lateWrites.length)).toEqual([0, 1, 1]);
      await expect(guard.onceEach(batchOf([1, 3, 4]), bookAll)).rejects.toThrow(`idempotency_key is '${digest('3')}'.`);
      expect(await keysOf('#partial')).toEqual([2, 3]);
      await guard.onceEach(batchOf([1, 4]), bookAll);
      expect(await ledger()).toEqual([1, 2, 3, 4]);
    });

    test('prune forgets the keys of a batch that are done, and keeps the others', async () => {
      const { guard } = open(1);
      const batch = batchOf(range(1, 200));
      await guard.onceEach(batch, bookAll);
      for (const entry of batch) entry.end(entry.key !== '7');
      await guard.onceEach(batchOf(range(201, 300)), bookAll);
      await query("UPDATE splashdown_handled SET handled_at = '2001-01-01'");
      expect(await guard.prune('30d')).toBe(199);
      expect(await keysOf('points')).toEqual([7, ...range(201, 300)]);
    });

    /** A consumer that publishes for each message of a call that `handleBatch` has survived. */
    async function startSink(amounts: number[], handleBatch, options = {}) {
      const common = { group: 'points', topic: 'ORDERS', publishes: ['EVENTS'], batchSize: 100, batchWindow: '1s' };
      const group = consumer({ ...common, retry: { max: 1 }, ...options }).on('PAID', Paid, {
        key: (order) => order.orderId,
        async handleBatch(batch) {
          await handleBatch(batch);
          for (const { tx, payload } of batch) tx.publish({ topic: 'EVENTS', body: payload });
        },
      });
      const harness = await startHarness([group]);
      for (const cents of amounts) await harness.send('PAID', { orderId: `${cents}`, cents });
      async function outcome() {
        await harness.runUntilIdle();
        const tickets = (await harness.tickets()).map(({ key, failure }) => [key, failure.attempts.length]);
        return { booked: await ledger(), published: harness.published.length, tickets: tickets.sort() };
      }
      return { harness, outcome };
    }

    test.each(['claim', 'commit'])(
      'in %s mode, a consumer books each key once, and only the row that the server refuses becomes a ticket',
      async (idempotency) => {
        const { guard } = open(2);
        const amounts = [...range(1, 10), 3e9, ...range(5, 20)];
        const { outcome } = await startSink(amounts, (batch) => guard.onceEach(batch, bookAll), { idempotency });
        expect(await outcome()).toEqual({ booked: range(1, 20), published: 20, tickets: [['3000000000', 2]] });
      },
    );

    test.each(['throws', 'dies', 'loses the answer to it'])(
      'a consumer that %s after the SQL commit books and publishes once for each message',
      async (how) => {
        const { guard } = how.startsWith('loses') ? open(2, await breakingAtCommit('after')) : open(2);
        const { harness, outcome } = await startSink(range(1, 8), async (batch) => {
          if ((await guard.onceEach(batch, bookAll)).committed < 8) return;
          if (how === 'dies') await harness.embedded.lambda.crash(harness.topology.groups[0].function.name);
          fail();
        });
        expect(await outcome()).toEqual({ booked: range(1, 8), published: 8, tickets: [] });
      },
    );

    test.each(['before', 'inside'])(
      'entries that a consumer fails %s the work are retried or given up',
      async (when) => {
        const { guard } = open(2);
        function reject(entries) {
          for (const entry of entries) {
            if (entry.key === '2' && entry.attempt === 1) entry.fail(new Error('Not yet'));
            if (entry.key === '5') entry.fail(new PermanentError('Never'));
          }
        }
        const { outcome } = await startSink(range(1, 8), (batch) => {
          if (when === 'before') reject(batch);
          return guard.onceEach(batch, (db, fresh) => bookAll(db, fresh).then(() => reject(fresh)));
        });
        expect(await outcome()).toEqual({ booked: [1, 2, 3, 4, 6, 7, 8], published: 7, tickets: [['5', 1]] });
      },
    );

    test('once() with one entry for the whole batch books nothing twice, and its tickets name onceEach', async () => {
      const { guard } = open(2);
      const { harness, outcome } = await startSink(range(1, 4), async (batch) => {
        await guard.once(batch[0], (db) => bookAll(db, batch));
        if (batch.length === 4) fail();
      });
      expect(await outcome()).toMatchObject({ booked: [], published: 0 });
      const errors = (await harness.tickets()).map(({ failure }) => failure.error.message);
      expect(errors).toEqual(Array(4).fill(expect.stringContaining('Use onceEach(')));
    });

    test('work that writes for the batch, and not for fresh, books neither a recorded key nor a failed one', async () => {
      const { guard } = open(2);
      const { harness, outcome } = await startSink([1, 2], async (batch) => {
        batch.find(({ key }) => key === '5')?.fail(new PermanentError('Never'));
        await guard.onceEach(batch, (db, _fresh) => bookAll(db, batch));
      });
      const idempotencyKey = digest('points', 'ORDERS', 'PAID', '1');
      await guard.onceEach([{ ...batchOf([1])[0], idempotencyKey }], bookAll);
      for (const cents of [3, 4, 5]) await harness.send('PAID', { orderId: `${cents}`, cents });
      expect(await outcome()).toEqual({ booked: range(1, 4), published: 4, tickets: [['5', 1]] });
    });

    test('tx refuses a write inside the work of once() or onceEach(), which a rerun would lose', async () => {
      const { guard } = open(2);
      async function work(db, fresh) {
        await bookAll(db, fresh);
        for (const { tx, payload } of fresh) tx.publish({ topic: 'EVENTS', body: payload });
      }
      const key = (order) => order.orderId;
      const harness = await startHarness([
        consumer({ group: 'points', topic: 'ORDERS', publishes: ['EVENTS'] })
          .on('ONE', Paid, {
            key,
            handle: (payload, context) => guard.once(context, (db) => work(db, [{ ...context, payload }])),
          })
          .on('MANY', Paid, { key, handleBatch: (batch) => guard.onceEach(batch, work) }),
      ]);
      for (const [at, tag] of ['ONE', 'MANY', 'MANY'].entries()) await harness.send(tag, { orderId: `${at}` });
      await harness.runUntilIdle();
      expect([await ledger(), harness.published]).toEqual([[], []]);
      expect((await harness.tickets()).map(({ failure }) => failure.error.message).sort()).toEqual(
        ['once()', 'onceEach()', 'onceEach()'].map((method) =>
          expect.stringContaining(`tx.publish is inside the work of ${method}`),
        ),
      );
    });

    test('no marker is stored for an onceEach() that the handler did not await, and that fails', async () => {
      allowStrayRejections();
      const { guard } = open(2);
      const { outcome } = await startSink([1, 2, 3e9, 3], (batch) => void guard.onceEach(batch, bookAll));
      expect(await outcome()).toEqual({ booked: [1, 2, 3], published: 3, tickets: [['3000000000', 2]] });
    });

    if (database.name === 'MariaDB') {
      test.each([
        ['a procedure that commits', 'CREATE OR REPLACE PROCEDURE settle() COMMIT', 'CALL settle()'],
        [
          'a table without transactions',
          'CREATE OR REPLACE TABLE journal (a int) ENGINE = MyISAM',
          'INSERT INTO journal VALUES (1)',
        ],
      ])(
        'work that fails after %s is neither repeated nor a duplicate for any fresh key',
        async (_, setUp, statement) => {
          const { guard } = open(1);
          await query(setUp);
          await guard.onceEach(batchOf([1]), bookAll);
          const work = (db, _fresh) => db.query(statement).then(() => fail());
          await expect(guard.onceEach(batchOf([1, 2, 3]), work)).rejects.toThrow('also for 1 more');
          for (const cents of [2, 3])
            await expect(guard.onceEach(batchOf([cents]), bookAll)).rejects.toThrow(PermanentError);
          expect(await guard.onceEach(batchOf([1]), bookAll)).toMatchObject({ duplicates: 1 });
        },
      );

      test('a table that refuses a key which it does not have is an outage', async () => {
        await query('CREATE UNIQUE INDEX too_strict ON splashdown_handled (readable_key, group_name)');
        onTestFinished(() => query('DROP INDEX too_strict ON splashdown_handled'));
        const batch = batchOf([1, 2]).map((entry) => ({ ...entry, key: 'same' }));
        await expect(open(1).guard.onceEach(batch, bookAll)).rejects.toThrow(DependencyError);
      });
    }
  });
}
