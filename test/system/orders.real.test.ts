import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { startRealStage, sum } from './real-stage.ts';

/** SYSTEM_ORDERS=100000 npx vitest run --project real test/system/orders */
const ORDERS = Number(process.env.SYSTEM_ORDERS ?? 5_000);
const STOCK = 100_000_000;
const SKUS = ['tea', 'cup', 'pot'];
const GROUPS = ['points', 'inventory', 'notification'];
const COMPRESSIONS = ['ZLIB', 'LZ4', 'ZSTD'] as const;

const orders = Array.from({ length: ORDERS }, (_, index) => ({
  orderId: `order-${index}`,
  userId: `user-${index % 97}`,
  cents: 100 + ((index * 7_919) % 10_000),
  items: [{ sku: SKUS[index % 3], quantity: 1 + (index % 4) }],
  // The Java producer compresses these.
  note: index % 7 === 0 ? `订单 ${index} `.repeat(600) : '',
}));
/** Every tenth order is sent once more, as new messages. */
const sent = orders.flatMap((order, index) => (index % 10 === 9 ? [order, orders[index - 5]] : [order]));
const messagesOf = (part) =>
  part.flatMap((order) =>
    ['CREATED', 'PAID', 'SHIPPED'].map((tag) => ({ tag, keys: [order.orderId], body: JSON.stringify(order) })),
  );
const totalBy = (keys, amountOf) =>
  Object.fromEntries(keys.map((key) => [key, sum(orders.map((order) => amountOf(order, key)))]));

async function startNotificationService() {
  const calls = [];
  const server = createServer(async (request, response) => {
    calls.push({ key: request.headers['idempotency-key'], ...(await json(request)) });
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { calls, url: `http://127.0.0.1:${server.address().port}` };
}

test(`${ORDERS} orders with duplicates take effect once each, through a kill -9 of the bridge and one of the broker`, {
  timeout: 600_000 + ORDERS * 200,
}, async () => {
  const stage = await startRealStage(
    GROUPS.map((group) => `functions/consumers/${group}.ts`),
    { topics: { ORDER_TOPIC: {}, POINTS_TOPIC: {} }, groups: Object.fromEntries(GROUPS.map((group) => [group, {}])) },
    { stock: SKUS.map((sku) => ({ sku, quantity: STOCK })) },
  );
  const { broker, topology } = stage;
  const service = await startNotificationService();
  const parts = COMPRESSIONS.map((_, part) => messagesOf(sent.filter((_, index) => index % 3 === part)));
  const produce = (part) => broker.produce('ORDER_TOPIC', parts[part], { compression: COMPRESSIONS[part] });
  const bridgedBeyond = (count) => stage.watch(stage.queued, (queued) => queued > count, 20);

  // No consumer runs yet, so the queues' depth shows that each kill comes in the middle of the flow.
  await produce(0);
  const doomed = await stage.startBridge();
  await bridgedBeyond(parts[0].length / 10);
  await doomed.kill();
  const atFirstKill = await stage.queued();
  expect(atFirstKill).toBeLessThan(parts[0].length);

  await produce(1);
  await stage.startBridge();
  await bridgedBeyond(atFirstKill + parts[1].length / 2);
  await broker.kill();
  expect(await stage.queued()).toBeLessThan(parts[0].length + parts[1].length);

  await Promise.all(topology.groups.map((group) => stage.startConsumer(group, { NOTIFICATION_URL: service.url })));
  await broker.restart();
  await produce(2);

  const totals = async () => {
    const { accounts, stock } = await stage.tables();
    return {
      points: Object.fromEntries(accounts.map(({ userId, points }) => [userId, points])),
      sold: Object.fromEntries(stock.map(({ sku, quantity }) => [sku, STOCK - quantity])),
      notified: service.calls.length,
    };
  };
  const expected = {
    points: totalBy([...new Set(orders.map(({ userId }) => userId))], (order, user) =>
      order.userId === user ? order.cents : 0,
    ),
    sold: totalBy(SKUS, ({ items: [item] }, sku) => (item.sku === sku ? item.quantity : 0)),
    notified: ORDERS,
  };
  const reached = (actual) =>
    actual.notified >= ORDERS &&
    ['points', 'sold'].every((name) => sum(Object.values(actual[name])) >= sum(Object.values(expected[name])));
  await stage.watch(totals, reached);
  await stage.watch(stage.queued, (queued) => queued === 0);

  expect(await totals()).toEqual(expected);
  expect(new Set(service.calls.map(({ text }) => text)).size).toBe(ORDERS);
  expect(new Set(service.calls.map(({ key }) => key)).size).toBe(ORDERS);
  expect(await stage.deadLetters()).toBe(0);
});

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
});
