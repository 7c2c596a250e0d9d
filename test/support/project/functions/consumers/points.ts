import { consumer } from 'splashdown';
import * as z from 'zod';

/** A standard queue, a table that it writes, and a topic that it publishes to. */
export default consumer({ group: 'points', topic: 'ORDERS', uses: { accounts: 'write' }, publishes: ['POINTS'] }).on(
  'PAID',
  z.object({ userId: z.string() }),
  {
    key: ({ userId }) => userId,
    handle(account, { tx, tables }) {
      tx.put({ TableName: tables.accounts, Item: account });
      tx.publish({ topic: 'POINTS', body: account });
    },
  },
);
