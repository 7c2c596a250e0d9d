import { expect, onTestFinished, test } from 'vitest';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { StatusError } from '../../lib/local/broker/status-error.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { LAYOUT, startProducerRig } from '../producer/producer-rig.ts';
import { freePort } from '../support/ports.ts';

const ADVICE_TO_CREATE = /create it|updateTopic/i;

async function startBroker(layout = {}) {
  const broker = await startEmbeddedBroker(layout);
  onTestFinished(broker.stop);
  return broker;
}

/** How a proxy answers for a topic that exists, just after a start. Each returns the broker, and what ends that moment. */
const MOMENTS = {
  async route() {
    const broker = await startBroker();
    return { broker, pass: () => broker.create(LAYOUT) };
  },
  async type() {
    const broker = await startBroker(LAYOUT);
    const { publish } = broker.store;
    broker.store.publish = () => {
      throw new StatusError('wrongType', 'the expected type is UNSPECIFIED, but actual type is NORMAL');
    };
    return { broker, pass: () => Object.assign(broker.store, { publish }) };
  },
};

test.each(Object.keys(MOMENTS))(
  'a send while the proxy lacks the %s of a topic arrives once, and is not told to create it',
  async (lacking) => {
    const { broker, pass } = await MOMENTS[lacking]();
    const { producer, runRelay, read, items, tickets } = await startProducerRig(broker.endpoint, { timeout: '1m' });
    const result = await producer.send({ topic: 'ORDERS', body: 'paid' });
    expect(result).toEqual({ via: 'outbox', reason: expect.stringContaining(`no ${lacking}`) });
    expect(result.reason).not.toMatch(ADVICE_TO_CREATE);
    await runRelay(1);

    pass();
    await runRelay(2);
    expect(await read('ORDERS', 1)).toMatchObject([{ text: 'paid' }]);
    expect([broker.backlog('reader', 'ORDERS'), await items(), await tickets()]).toEqual([0, [], []]);
  },
);

test('a transaction while there is no route writes nothing', async () => {
  const { producer, order, orders, items } = await startProducerRig((await startBroker()).endpoint, { timeout: '1m' });
  const error = await producer.transaction({ topic: 'TX', body: 'paid' }, [order('A1')]).catch((thrown) => thrown);
  expect(error.problem).toBe('no-topic');
  expect(error.message).not.toMatch(ADVICE_TO_CREATE);
  expect([await orders(), await items()]).toEqual([[], []]);
});

test('a proxy with no route is passed over for one that has it', async () => {
  const [starting, ready] = [await startBroker(), await startBroker(LAYOUT)];
  const sender = await openSender(plainConnection(starting.endpoint, ready.endpoint), 'ORDERS');
  onTestFinished(sender.close);
  await sender.send({ body: Buffer.from('paid') });
  expect(ready.backlog('reader', 'ORDERS')).toBe(1);
});

test('an endpoint that is down does not hide that the others have no route', async () => {
  const { endpoint } = await startBroker();
  const down = `127.0.0.1:${await freePort()}`;
  for (const endpoints of [
    [down, endpoint],
    [endpoint, down],
  ]) {
    await expect(openSender(plainConnection(...endpoints), 'TYPO')).rejects.toMatchObject({ problem: 'no-topic' });
  }
});
