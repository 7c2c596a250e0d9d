import { consumer, stateMachine } from 'splashdown';
import * as z from 'zod';

// Never run. Each line under an expectation must fail to compile, and every other line must compile.

const Paid = z.object({ orderId: z.string(), cents: z.int() });
const lifecycle = stateMachine({ initial: 'created', moves: { created: ['paid'], paid: [] } });
const group = consumer({
  group: 'points',
  topic: 'ORDER_TOPIC',
  uses: { accounts: 'write' },
  secrets: { api: 'shop/api' },
  publishes: ['POINTS_TOPIC'],
});

group.on('PAID', Paid, {
  key: (order) => order.orderId,
  async handle(order, { tx, tables, secret }) {
    order.cents satisfies number;
    tx.move(lifecycle, { TableName: tables.accounts, Key: {}, to: 'paid' });
    tx.publish({ topic: 'POINTS_TOPIC', body: await secret('api') });
    // @ts-expect-error a field that the schema does not have
    order.euros;
    // @ts-expect-error an undeclared table
    tables.stock;
    // @ts-expect-error an undeclared secret
    await secret('other');
    // @ts-expect-error an undeclared topic
    tx.publish({ topic: 'OTHER_TOPIC', body: {} });
    // @ts-expect-error a state that the machine does not have
    tx.move(lifecycle, { TableName: tables.accounts, Key: {}, to: 'lost' });
  },
  compensate: (_, { error }) => error.message satisfies string,
});

group.on({ topic: 'ORDER_TOPIC', tag: 'PAID' }, Paid, {
  key: (order) => order.orderId,
  handleBatch(batch) {
    for (const { payload, tables, fail } of batch) {
      payload.cents satisfies number;
      fail(new Error(tables.accounts));
      // @ts-expect-error an undeclared table
      tables.stock;
    }
  },
});

// @ts-expect-error a topic that the consumer does not read
group.on({ topic: 'REFUND_TOPIC', tag: 'PAID' }, Paid, { key: () => 'k', handle() {} });
// @ts-expect-error both kinds of handler
group.on('PAID', Paid, { key: () => 'k', handle() {}, handleBatch() {} });
// @ts-expect-error no handler
group.on('PAID', Paid, { key: () => 'k' });
// @ts-expect-error a missing key
group.on('PAID', Paid, { handle() {} });
// @ts-expect-error a key that may be undefined
group.on('PAID', Paid.partial(), { key: (order) => order.orderId, handle() {} });
// @ts-expect-error a misspelt option
consumer({ group: 'g', topic: 'T', retyr: {} });
// @ts-expect-error a delay without a unit
consumer({ group: 'g', topic: 'T', retry: { delays: ['10'] } });
// @ts-expect-error no table at all is declared
consumer({ group: 'g', topic: 'T' }).on('*', Paid, { key: () => 'k', handle: (_, { tables }) => tables.accounts });
// @ts-expect-error a move to a state that is not listed
stateMachine({ initial: 'created', moves: { created: ['paid'] } });
