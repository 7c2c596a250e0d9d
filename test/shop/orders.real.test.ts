import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import example from '../../splashdown.config.ts';
import { startRealStage, sum } from '../system/real-stage.ts';

/** SYSTEM_ORDERS=100000 npx vitest run --project real test/shop/orders */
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
    example,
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
