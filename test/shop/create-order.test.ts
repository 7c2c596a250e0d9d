import { expect, onTestFinished, test, vi } from 'vitest';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { producerVariables } from '../../lib/producer/producer-settings.ts';
import { LAYOUT, startProducerRig } from '../producer/producer-rig.ts';

test('the example’s producer stores an order with its message, once', async () => {
  const broker = await startEmbeddedBroker({ ...LAYOUT, topics: { ORDER_TOPIC: {} } });
  onTestFinished(() => broker.stop());
  const { topology, resources, embedded, runRelay, read, orders } = await startProducerRig(broker.endpoint);
  const variables = { AWS_ENDPOINT_URL: embedded.endpoint, ORDERS_TABLE: topology.tables.orders.name };
  for (const entry of Object.entries({ ...variables, ...producerVariables(topology, resources) })) vi.stubEnv(...entry);
  onTestFinished(() => void vi.unstubAllEnvs());

  const { handler } = await import('../../functions/producers/create-order.ts');
  // Too large for its row, so that the writes have every kind of part.
  const order = { orderId: 'A1', userId: 'u'.repeat(150_000), cents: 5, items: [{ sku: 'tea', quantity: 1 }] };
  expect([await handler(order), await handler(order)]).toEqual([{ created: true }, { created: false }]);
  await runRelay();
  expect(broker.backlog('reader', 'ORDER_TOPIC')).toBe(1);
  const [{ tag, keys, text }] = await read('ORDER_TOPIC', 1);
  expect([tag, keys, JSON.parse(text)]).toEqual(['CREATED', ['A1'], order]);
  expect(await orders()).toEqual([order]);
});
