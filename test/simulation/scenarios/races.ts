import { GetCommand } from '@aws-sdk/lib-dynamodb';
import type { Work } from '../evidence.ts';
import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';

/** Optimistic locking on one row. */
export async function book({ key, cents }: Work, { db, tx, tables, group }) {
  const Key = { id: `${group} all` };
  const { Item } = await db.send(new GetCommand({ TableName: tables.effects, Key, ConsistentRead: true }));
  const { entries = [], version = 0 } = Item ?? {};
  tx.put({
    TableName: tables.effects,
    Item: { ...Key, entries: [...entries, `${key} ${cents}`], version: version + 1 },
    ConditionExpression: 'attribute_not_exists(id) OR version = :read',
    ExpressionAttributeValues: { ':read': version },
  });
}

/** Some keys come again with another amount. */
export const ledger: Scenario = ({ group }) => ({
  consumers: [group('ledger', QUICK, { write: book, compensates: false })],
  play: ({ inBursts, send, operator }) =>
    Promise.all([
      inBursts(16, (cents) =>
        send('ledger', { key: `e${between(0, 9)}`, fate: oneOf(['fine', 'fine', 'flaky', 'bug']), cents }),
      ),
      operator.replayTooEarly('ledger', 4),
    ]),
});

/** Small batches race for one row, with a single retry to lose. Some messages fail a condition of their own. */
export const hotRow: Scenario = ({ group, handled, record, charge }) => {
  const locks = chance(0.5);
  async function write(work: Work, context) {
    handled(work, context);
    if (!locks || work.fate !== 'fine') return record(context, 'all', work.key);
    await book(work, context).catch((error) => {
      // The faults' errors have no code, so a read that fails is a plain error of the handler's.
      charge(context);
      throw error;
    });
  }
  const options = { retry: { delays: ['5s'] }, batchSize: 2, idempotency: oneOf(['claim', 'commit']) };
  return {
    consumers: [group('hot', options, { write })],
    async play({ send }) {
      for (let n = 0; n < 16; n++)
        send('hot', { key: `h${n}`, fate: chance(0.8) ? 'fine' : oneOf(['refused', 'needless']) });
    },
  };
};
