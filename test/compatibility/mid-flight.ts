import * as z from 'zod';
import { consumer, PermanentError, stateMachine } from '../../lib/index.ts';
import { sendOnly, startOperator } from '../operations/operator.ts';
import { scriptedBroker } from '../outbox/outbox-rig.ts';
import { fail, journal, points } from '../support/groups.ts';
import { dump } from './stored-stage.ts';

export const ORDERS = { topic: 'ORDERS' };
const lifecycle = stateMachine({ initial: 'created', moves: { created: ['paid'], paid: [] } });

/** The fixtures were stored by these groups, so their names, keys and writes must stay as they are. */
export function groups({ fixed }: { fixed: boolean }) {
  const giveUp = () => {
    if (!fixed) throw new PermanentError('Not fixed yet');
  };
  return [
    points({ publishes: ['EVENTS'], retry: { delays: ['10s'] } }, ({ orderId }, { tx }) => {
      if (['dead', 'large', 'undrained'].includes(orderId)) giveUp();
      if (orderId === 'retrying' && !fixed) fail();
      tx.publish({ topic: 'EVENTS', messageGroup: 'all', body: orderId });
    }),
    journal({}, (step) => step === 'A1' && giveUp()),
    consumer({ group: 'status', topic: 'STATES', uses: { orders: 'write' } }).on(
      '*',
      z.object({ orderId: z.string() }),
      {
        key: ({ orderId }) => orderId,
        handle: (Key, { tx, tables, message }) =>
          tx.move(lifecycle, { TableName: tables.orders, Key, to: message.tag.toLowerCase() }),
      },
    ),
  ];
}

/** Leaves something of each stored kind unfinished. */
export async function stopInMidFlight() {
  const broker = scriptedBroker();
  broker.onOpen = () => fail('The broker is down');
  const stage = await startOperator(groups({ fixed: false }), { publishTo: broker.open });
  const { operations, faults } = stage;
  const step = (step) => stage.send('STEP', { step }, { topic: 'STEPS', messageGroup: 'A' });

  for (const orderId of ['done', 'dead', 'retrying']) await stage.send('PAID', { orderId }, ORDERS);
  await stage.send('PAID', { orderId: 'large', note: '茶'.repeat(100_000) }, ORDERS);
  await stage.send('PAID', { orderId: 'early' }, { topic: 'STATES' });
  await step('A1');
  await step('A2');
  await stage.settle();

  // The drain cannot store this ticket, so it stays in the DLQ.
  faults.fail({ when: (input) => /#held#.*undrained/.test(JSON.stringify(input)) });
  await stage.send('PAID', { orderId: 'undrained' }, ORDERS);
  await stage.settle();

  await operations.pause('points', 'An upgrade');
  await stage.send('PAID', { orderId: 'paused' }, ORDERS);
  await step('A3');
  await sendOnly(operations, (await operations.createReplay({ selection: { filter: { group: 'journal' } } })).id);
  // No function runs meanwhile, and every hidden message shows again.
  stage.clock.advanceTo(stage.clock.now() + 1_800_000);
  return dump(stage.harness);
}
