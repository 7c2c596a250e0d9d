import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { intercept } from '../../lib/local/aws/intercept.ts';
import { BYTES, messageUsage } from '../../lib/operations/capacity/message-usage.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const BODY = 'x'.repeat(1_024);

/** Near enough to DynamoDB's own count: names and values, and a little for each nesting. */
function sizeOf(value): number {
  if (value.M)
    return 3 + Object.entries(value.M).reduce((sum, [name, inner]) => sum + name.length + 1 + sizeOf(inner), 0);
  if (value.L) return 3 + value.L.reduce((sum, inner) => sum + 1 + sizeOf(inner), 0);
  return value.N ? Math.ceil(value.N.length / 2) + 1 : (value.S ?? value.B ?? '.').length;
}

/** Bills the writes of one message, as DynamoDB would. */
async function billed(options, writes: number) {
  const bill = { stateWrites: 0, indexWrites: 0, businessWrites: 0 };
  const stored = new Map();
  const sizes = { marker: 0 };
  function charge({ TableName, Item, Key = Item }, times: number) {
    const id = JSON.stringify([Key.pk, Key.sk]);
    const before = stored.get(id);
    const bytes = Math.max(...[Item, before].map((M) => (M ? sizeOf({ M }) : 1)));
    bill[TableName.endsWith('-state') ? 'stateWrites' : 'businessWrites'] += times * Math.ceil(bytes / 1_024);
    const indexed = (item) => JSON.stringify([item?.duePk, item?.dueAt, item?.listPk, item?.summary]);
    if (indexed(before) !== indexed(Item)) bill.indexWrites += before && Item ? 2 : 1;
    if (Item?.state?.S === 'done') sizes.marker = bytes + 100;
    stored.set(id, Item);
  }
  const group = consumer({ group: 'points', topic: 'ORDERS', uses: { accounts: 'write' }, ...options }).on(
    'PAID',
    z.string(),
    {
      key: () => 'ORDER-2026-0000001',
      handle(body, { tx, tables }) {
        for (let at = 0; at < writes; at++) tx.put({ TableName: tables.accounts, Item: { userId: `u${at}` } });
        if (options.publishes) tx.publish({ topic: 'EARNED', tag: 'EARNED', key: 'A', body });
      },
    },
  );
  const harness = await startHarness([group], {
    aws: (aws) =>
      intercept(aws, ({ action, input }, proceed) => {
        if (/^(Put|Update|Delete)Item$/.test(action)) charge(input, 1);
        for (const write of input.TransactItems ?? []) charge(Object.values(write)[0], 2);
        return proceed();
      }),
  });
  await harness.send('PAID', JSON.stringify(BODY));
  await harness.runUntilIdle();
  expect(harness.events.map(({ outcome }) => outcome)).toEqual(['handled']);
  return { bill, sizes, usage: messageUsage(harness.topology.groups[0], { writes, bodyBytes: BODY.length }) };
}

test.each([
  [{}, 0],
  [{}, 2],
  [{ idempotency: 'commit' }, 0],
  [{ idempotency: 'commit' }, 1],
  [{ ordered: true }, 1],
  [{ publishes: ['EARNED'] }, 0],
])('with %j and %i writes, the estimate has the units that the code writes', async (options, writes) => {
  const { bill, sizes, usage } = await billed(options, writes);
  expect(usage).toMatchObject(bill);
  expect(sizes.marker / BYTES.marker).toBeCloseTo(1, 0.5);
});

test('an envelope and a log line are about as large as the estimate takes them to be', async () => {
  const harness = await startHarness([points()]);
  const { envelope } = await harness.send('PAID', { orderId: 'ORDER-2026-0000001' });
  await harness.settle();
  expect(JSON.stringify(envelope).length / BYTES.envelope).toBeCloseTo(1, 0.3);
  expect(JSON.stringify(harness.logs()[0]).length / BYTES.logLine).toBeCloseTo(1, 0.3);
});
