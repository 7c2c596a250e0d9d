import { GetCommand } from '@aws-sdk/lib-dynamodb';
import * as z from 'zod';
import type { Clock } from '../../lib/core/clock.ts';
import { consumer, DependencyError, PermanentError, stateMachine } from '../../lib/index.ts';
import { between, chance } from './scheduler.ts';

/** `flaky` fails twice. `bug` fails until it is fixed, and `poison` for good. */
export const FATES = ['fine', 'flaky', 'bug', 'poison'] as const;
export const OUTAGE = 'the dependency is down';
export const TIMEOUT_MS = 10_000;

const Work = z.object({ key: z.string(), fate: z.enum(FATES), lane: z.string().optional(), cents: z.int().optional() });
export type Work = z.output<typeof Work>;

/** One call of a handler to the outside world, on the true clock. */
export interface OutsideCall {
  group: string;
  key: string;
  idempotencyKey: string;
  /** When its invocation's time is up. */
  deadline: number;
  from: number;
  until?: number;
}

/** Consumers that leave a record of each effect in the table `effects`, and the world that they depend on. */
export function createShop(clock: Clock) {
  const world = { fixed: false, down: false, calls: [] as OutsideCall[], exported: [] as string[] };
  const shared = {
    timeout: '10s',
    retry: { delays: ['5s', '10s', '20s'] },
    uses: { effects: 'write' },
    maxConcurrency: 4,
  };
  const deadlines = new WeakMap();
  const middleware = {
    message: [
      {
        before: ({ event, context }) => void deadlines.set(event.tx, clock.now() + context.getRemainingTimeInMillis()),
      },
    ],
  };

  const record = ({ tx, tables, group }, row: string, entry: string) =>
    tx.update({
      TableName: tables.effects,
      Key: { id: `${group} ${row}` },
      UpdateExpression: 'SET entries = list_append(if_not_exists(entries, :none), :entry)',
      ExpressionAttributeValues: { ':none': [], ':entry': [entry] },
    });

  function meetFate({ fate }: Work, { attempt }) {
    if (fate === 'poison' && chance(0.5)) throw new PermanentError(fate);
    if (fate === 'poison' || (!world.fixed && (fate === 'bug' || (fate === 'flaky' && attempt < 3))))
      throw new Error(fate);
  }

  async function callOutside({ group, key, idempotencyKey, tx }) {
    const call: OutsideCall = { group, key, idempotencyKey, deadline: deadlines.get(tx), from: clock.now() };
    world.calls.push(call);
    await clock.sleep(between(5, 1_500));
    call.until = clock.now();
  }

  /** Optimistic locking on one row. */
  async function book({ key, cents }: Work, { db, tx, tables }) {
    const Key = { id: 'ledger all' };
    const { Item } = await db.send(new GetCommand({ TableName: tables.effects, Key, ConsistentRead: true }));
    const { entries = [], version = 0 } = Item ?? {};
    tx.put({
      TableName: tables.effects,
      Item: { ...Key, entries: [...entries, `${key} ${cents}`], version: version + 1 },
      ConditionExpression: 'attribute_not_exists(id) OR version = :read',
      ExpressionAttributeValues: { ':read': version },
    });
  }

  /** Gathers an invocation's keys, and writes them elsewhere after its commits. */
  const gathered = new WeakMap();
  const bulkWrite = {
    message: [{ after: ({ event, context }) => void gathered.get(context).push(event.key) }],
    invocation: [
      {
        before: ({ context }) => void gathered.set(context, []),
        async after({ context }) {
          if (chance(0.2)) throw new Error('the bulk write failed');
          world.exported.push(...gathered.get(context));
        },
      },
    ],
  };

  const route = (handle, more = {}) => ({ key: ({ key }: Work) => key, handle, ...more });
  const compensate = ({ key }: Work, context) => record(context, key, 'compensated');
  const lifecycle = stateMachine({ initial: 'CREATED', moves: { CREATED: ['PAID'], PAID: ['SHIPPED'], SHIPPED: [] } });

  const consumers = [
    consumer({ ...shared, group: 'points', topic: 'ORDERS', publishes: ['POINTS'], middleware }).on(
      '*',
      Work,
      route(
        async (work: Work, context) => {
          await callOutside(context);
          meetFate(work, context);
          record(context, work.key, 'handled');
          context.tx.publish({ topic: 'POINTS', body: { key: work.key, fate: 'fine' } });
        },
        { compensate },
      ),
    ),
    consumer({ ...shared, group: 'stock', topic: 'ORDERS', idempotency: 'commit' }).on(
      '*',
      Work,
      route(
        (work: Work, context) => {
          meetFate(work, context);
          record(context, work.key, 'handled');
        },
        { compensate },
      ),
    ),
    consumer({ ...shared, group: 'mail', topic: 'POINTS', idempotency: 'commit' }).on(
      '*',
      Work,
      route(({ key }: Work, context) => record(context, key, 'handled')),
    ),
    consumer({ ...shared, group: 'journal', topic: 'STEPS', ordered: true, batchSize: 3 }).on(
      '*',
      Work,
      route((work: Work, context) => {
        meetFate(work, context);
        record(context, work.lane, work.key);
      }),
    ),
    consumer({ ...shared, group: 'status', topic: 'STATES' }).on(
      '*',
      Work,
      route(({ key }: Work, context) => {
        const { tx, tables, message } = context;
        tx.move(lifecycle, { TableName: tables.effects, Key: { id: `entity ${key}` }, to: message.tag });
        record(context, key, message.tag);
      }),
    ),
    consumer({ ...shared, group: 'ledger', topic: 'ENTRIES' }).on(
      '*',
      Work,
      route((work: Work, context) => {
        meetFate(work, context);
        return book(work, context);
      }),
    ),
    consumer({ ...shared, group: 'export', topic: 'EXPORTS', middleware: bulkWrite }).on(
      '*',
      Work,
      route(({ key }: Work, context) => record(context, key, 'handled')),
    ),
    consumer({ ...shared, group: 'payments', topic: 'PAYMENTS', retry: { max: 5 }, breaker: { minimum: 5 } }).on(
      '*',
      Work,
      route(({ key }: Work, context) => {
        if (world.down) throw new Error(OUTAGE);
        record(context, key, 'handled');
      }),
    ),
    consumer({ ...shared, group: 'refunds', topic: 'REFUNDS' }).on(
      '*',
      Work,
      route(({ key }: Work, context) => {
        if (world.down) throw new DependencyError(OUTAGE);
        record(context, key, 'handled');
      }),
    ),
  ];
  return { world, consumers };
}
