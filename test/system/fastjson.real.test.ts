import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { startRealStage, sum } from './real-stage.ts';

const PAYMENTS = 600;
const CITIES = ['宁波', 'Suzhou', 'Xiamen'];
const decimal = (cents: bigint) => `${cents / 100n}.${String(cents % 100n).padStart(2, '0')}`;

/** Neighbouring IDs share a double, and so do neighbouring large amounts. */
const payments = Array.from({ length: PAYMENTS }, (_, index) => ({
  id: 1_790_123_456_789_012_345n + BigInt(index),
  cents: index % 4 === 0 ? 1_990n + BigInt(index) : 9_999_999_999_999_999n - BigInt(index),
  city: CITIES[index % 3],
  quantity: 1 + (index % 5),
}));

/** fastjson writes the keys of `quantities` bare, and version 1 writes `shipTo` as a reference. */
function paymentMessage({ id, cents, city, quantity }) {
  const address = JSON.stringify({ city });
  const rest = `"billTo":${address},"shipTo":${address},"quantities":{"501":${quantity}}`;
  return { tag: 'PAID', body: `{"paymentId":${id},"amount":${decimal(cents)},${rest}}` };
}

test('decimals and long IDs that fastjson 1 and 2 wrote add up to exact totals', async () => {
  const stage = await startRealStage(['test/system/consumers/takings.ts'], {
    topics: { PAYMENTS: {} },
    groups: { takings: {} },
  });
  const { broker, topology } = stage;
  // The middle third is sent by both, and must count once.
  await broker.produce('PAYMENTS', payments.slice(0, (PAYMENTS * 2) / 3).map(paymentMessage), { fastjson: 1 });
  await broker.produce('PAYMENTS', payments.slice(PAYMENTS / 3).map(paymentMessage), { fastjson: 2 });
  await stage.startBridge();
  await stage.watch(stage.queued, (queued) => queued >= (PAYMENTS * 4) / 3);
  await stage.startConsumer(topology.groups[0]);
  await stage.watch(stage.queued, (queued) => queued === 0);

  // Read as DynamoDB's own digits, so that no conversion of ours stands between the table and the check.
  const { Items } = await stage.dynamodb.send(new ScanCommand({ TableName: topology.tables.accounts.name }));
  const stored = Items.map(({ userId, total, sold, references }) => [
    userId.S,
    { total: total.N, sold: Number(sold.N), references: Number(references.N) > 0 },
  ]);
  const expected = CITIES.map((city) => {
    const own = payments.filter((payment) => payment.city === city);
    const total = decimal(own.reduce((cents, payment) => cents + payment.cents, 0n)).replace(/\.?0{1,2}$/, '');
    return [city, { total, sold: sum(own.map(({ quantity }) => quantity)), references: true }];
  });
  expect(Object.fromEntries(stored)).toEqual(Object.fromEntries(expected));
  expect(await stage.deadLetters()).toBe(0);

  // As in docs/from-java.md: Java has never consumed for this group, so mqadmin must be told the topic.
  const progress = (...flags: string[]) => broker.mqadmin('consumerProgress', '-g', 'takings', ...flags);
  expect(await progress()).toContain('CODE: 17');
  expect((await progress('-t', 'PAYMENTS')).match(/^PAYMENTS +broker-a /gm)).toHaveLength(4);
});
