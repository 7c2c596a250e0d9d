import { AsyncResource } from 'node:async_hooks';
import { PermanentError, stateMachine } from '../../../lib/index.ts';
import type { Work } from '../evidence.ts';
import { createGateway } from '../gateway.ts';
import { between, chance, oneOf, shuffled } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';
import { anyStyle } from './batches.ts';
import { anyFate } from './everyday.ts';
import { book } from './races.ts';

/** An order pays for goods and postage in two steps, and may then fail. Operators replay it, refunded or not. */
export const checkout: Scenario = (shop) => {
  const { pay, refund } = createGateway(shop);
  const [ordered, atOnce] = [chance(0.4), chance(0.3)];
  const culprit = chance(0.3) ? between(0, 11) : undefined;
  async function before({ key }: Work, context) {
    const names = ['goods', 'postage'];
    const receipts = [];
    if (atOnce) receipts.push(...(await Promise.all(names.map((name) => pay(name, context)))));
    else for (const name of names) receipts.push(await pay(name, context));
    shop.record(context, `paid ${key}`, receipts.join());
  }
  const behaviour = {
    before,
    undo: (_: Work, context) => refund(context),
    compensates: chance(0.8),
    batched: chance(0.35) ? anyStyle() : undefined,
  };
  const retry = chance(0.5) ? QUICK.retry : { max: oneOf([0, 1]) };
  return {
    consumers: [shop.group('checkout', { ...QUICK, retry, ordered }, behaviour)],
    play: ({ inBursts, send, operator }) =>
      Promise.all([
        inBursts(12, (n) => {
          const fate = n === culprit ? oneOf(['crashes', 'hangs'] as const) : anyFate();
          send('checkout', { key: `c${n}`, fate, lane: ordered ? `k${n % 6}` : undefined });
        }),
        chance(0.7) && operator.replayTooEarly('checkout', 5),
      ]),
  };
};

/** Orders are declined after their payment, once or for good. An operator who sees a refund replays at once. */
export const hastyReplay: Scenario = (shop) => {
  const { pay, refund } = createGateway(shop);
  const declined = new Set<string>();
  let seeRefund = () => {};
  async function before({ key }: Work, context) {
    shop.record(context, `paid ${key}`, await pay('goods', context));
    if (declined.has(key)) return;
    declined.add(key);
    shop.charge(context, 'permanent');
    throw new PermanentError('declined');
  }
  async function undo(_: Work, context) {
    await refund(context);
    seeRefund();
    if (!shop.fixed.has(context.group) && chance(0.3)) throw new Error('the ledger is locked');
  }
  return {
    consumers: [shop.group('bills', QUICK, { before, undo })],
    async play({ inBursts, send, sleep, operator }) {
      let replays = 0;
      // Bound here, so that a replay does not belong to the process that made the refund.
      seeRefund = AsyncResource.bind(() => {
        if (replays++ < 12) void sleep(between(0, 2_000)).then(() => operator.replayAll('bills'));
      });
      await inBursts(8, (n) => send('bills', { key: `d${n}`, fate: chance(0.5) ? 'poison' : 'fine' }));
    },
  };
};

/** After its step, a handler makes a move that may be early, and races for one row. So it runs many times. */
export const reruns: Scenario = (shop) => {
  const { pay } = createGateway(shop);
  const lifecycle = stateMachine({ initial: 'CREATED', moves: { CREATED: ['PAID'], PAID: ['SHIPPED'], SHIPPED: [] } });
  const keys = shuffled([...'abcd'].flatMap((entity) => ['CREATED', 'PAID', 'SHIPPED'].map((to) => `${entity}-${to}`)));
  async function write(work: Work, context) {
    const [entity, to] = work.key.split('-');
    shop.record(context, `paid ${work.key}`, await pay('fee', context));
    context.tx.move(lifecycle, { TableName: context.tables.effects, Key: { id: `parcel ${entity}` }, to });
    shop.handled(work, context);
    await book(work, context).catch((error) => {
      shop.charge(context);
      throw error;
    });
  }
  const behaviour = { write, compensates: false, batched: chance(0.35) ? anyStyle() : undefined };
  return {
    consumers: [shop.group('parcels', {}, behaviour)],
    play: ({ inBursts, send }) => inBursts(keys.length, (n) => send('parcels', { key: keys[n], fate: 'fine' })),
  };
};
