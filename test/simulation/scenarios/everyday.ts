import { stateMachine } from '../../../lib/index.ts';
import type { OutsideCall, Work } from '../evidence.ts';
import { between, chance, oneOf, shuffled } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';

export const anyFate = (): Work['fate'] => (chance(0.7) ? 'fine' : oneOf(['flaky', 'flaky', 'bug', 'bug', 'poison']));

/** Two groups on one topic, one in each mode. The first calls another system, and publishes to a third group. */
export const orders: Scenario = ({ clock, diary, group, handled }) => {
  async function callOutside(_: Work, { group, key, idempotencyKey, lambda }) {
    const deadline = clock.now() + lambda.getRemainingTimeInMillis();
    const call: OutsideCall = { group, key, idempotencyKey, deadline, from: clock.now() };
    diary.calls.push(call);
    await clock.sleep(between(5, 1_500));
    call.until = clock.now();
  }
  function publish(work: Work, context) {
    handled(work, context);
    context.tx.publish({ topic: 'mail', key: work.key, body: { key: work.key, fate: 'fine' } });
  }
  return {
    consumers: [
      group('points', { ...QUICK, topic: 'orders', publishes: ['mail'] }, { before: callOutside, write: publish }),
      group('stock', { ...QUICK, topic: 'orders', idempotency: 'commit' }),
      group('mail', { ...QUICK, idempotency: 'commit' }, { compensates: false }),
    ],
    play: ({ inBursts, send, operator }) =>
      Promise.all([
        inBursts(16, (n) => send('orders', { key: `o${n}`, fate: anyFate() }, { large: 0.1 })),
        operator.replayTooEarly(oneOf(['points', 'stock']), 5),
      ]),
  };
};

/** An ordered group, on a broker whose clock steps back. */
export const journal: Scenario = ({ group }) => ({
  consumers: [group('journal', { ...QUICK, ordered: true, batchSize: 3 }, { compensates: chance(0.5) })],
  play: ({ inBursts, send, operator, stepClockBack }) =>
    Promise.all([
      inBursts(24, (n) => {
        if (chance(0.1)) stepClockBack(between(50, 60_000));
        send('journal', { key: `s${n}`, fate: anyFate(), lane: oneOf(['x', 'y', 'z']) }, { large: 0.05 });
      }),
      operator.replayTooEarly('journal', 5),
    ]),
});

/** The moves of a state machine, in any order. */
export const status: Scenario = ({ group, record }) => {
  const lifecycle = stateMachine({ initial: 'CREATED', moves: { CREATED: ['PAID'], PAID: ['SHIPPED'], SHIPPED: [] } });
  const moves = shuffled([...'abcde'].flatMap((key) => ['CREATED', 'PAID', 'SHIPPED'].map((tag) => ({ key, tag }))));
  function move({ key }: Work, context) {
    const { tx, tables, message } = context;
    tx.move(lifecycle, { TableName: tables.effects, Key: { id: `entity ${key}` }, to: message.tag });
    record(context, key, message.tag);
  }
  return {
    consumers: [group('status', chance(0.5) ? QUICK : {}, { write: move, compensates: false })],
    play: ({ inBursts, send }) =>
      inBursts(moves.length, (n) => send('status', { key: moves[n].key, fate: 'fine' }, { tag: moves[n].tag })),
  };
};

/** Middleware gathers an invocation's keys, and writes them elsewhere after its commits. */
export const bulkExport: Scenario = ({ diary, group }) => {
  const gathered = new WeakMap();
  const middleware = {
    message: [{ after: ({ event, context }) => void gathered.get(context).push(event.key) }],
    invocation: [
      {
        before: ({ context }) => void gathered.set(context, []),
        async after({ context }) {
          if (chance(0.2)) throw new Error('the bulk write failed');
          diary.exported.push(...gathered.get(context));
        },
      },
    ],
  };
  return {
    consumers: [group('export', { ...QUICK, middleware }, { compensates: false })],
    play: ({ inBursts, send }) => inBursts(10, (n) => send('export', { key: `x${n}`, fate: 'fine' })),
  };
};
