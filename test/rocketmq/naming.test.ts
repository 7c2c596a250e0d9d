import { expect, onTestFinished, test } from 'vitest';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { chooseNaming } from '../../lib/rocketmq/grpc/naming.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/grpc/sender.ts';
import { EVERY_MESSAGE } from '../../lib/topology/subscription.ts';

const ORDERS = { site: 'main', group: 'points', topic: 'ORDERS', filter: EVERY_MESSAGE, ordered: false };

async function shopAt(options) {
  const broker = await startEmbeddedBroker(options);
  onTestFinished(broker.stop);
  return { broker, connection: { ...plainConnection(broker.endpoint), namespace: 'shop' } };
}

test.each([
  ['an open-source proxy', false, 'shop%ORDERS'],
  ['a service that reads the namespace', true, 'ORDERS'],
])("through %s, messages go to the namespace's topic and come back", async (_, readsNamespaces, name) => {
  const topics = { ORDERS: {}, 'shop%ORDERS': {} };
  const { broker, connection } = await shopAt({ readsNamespaces, topics, groups: { 'shop%points': {} } });
  const sender = await openSender(connection, 'ORDERS');
  await sender.send({ body: Buffer.from('a') });
  await sender.close();
  const backlogs = () => Object.keys(topics).map((topic) => broker.backlog('shop%points', topic));
  expect(backlogs()).toEqual([0, 1]);

  const receiver = await openReceiver(connection, ORDERS);
  onTestFinished(receiver.close);
  const request = { broker: 'embedded', count: 1, bytes: 9, invisibleMs: 600_000, waitMs: 0 };
  const deliveries = await receiver.receive(request);
  expect(deliveries).toMatchObject([{ message: { topic: 'ORDERS', place: { broker: 'embedded' } } }]);
  await receiver.acknowledge(deliveries);
  expect(backlogs()).toEqual([0, 0]);
  await expect(openReceiver(connection, { ...ORDERS, group: 'other' })).rejects.toThrow(
    `-g ${name.replace('ORDERS', 'other')}`,
  );
});

test('a topic outside the namespace is refused, and the error names both', async () => {
  const { connection } = await shopAt({ topics: { ORDERS: {} }, groups: { points: {} } });
  const refusal = { problem: 'no-topic', message: expect.stringMatching(/shop%ORDERS.*remove namespace/s) };
  await expect(openSender(connection, 'ORDERS')).rejects.toMatchObject(refusal);
  await expect(openReceiver(connection, ORDERS)).rejects.toMatchObject(refusal);
});

test.each([
  ['a broker that goes down', 'ok no-topic no-topic', 'no-topic'],
  ['a proxy that fails once', 'ok failed ok ok ok', 'in the name'],
  ['an ACL that allows only the prefixed topic', 'credentials ok', 'in the name'],
  ['an ACL, and a topic that does not exist', 'credentials no-topic', 'no-topic'],
  ['a service that fails on any other namespace', 'ok failed ok failed ok failed ok', 'in the field'],
  ['a service that lacks the topic and refuses a % in a name', 'no-topic refused', 'no-topic'],
])('the choice is right with %s', async (_, script, expected) => {
  const answers = script.split(' ');
  const choice = await chooseNaming('shop', 'ORDERS', async () => {
    const answer = answers.shift();
    if (answer !== 'ok') throw new BrokerError(answer, answer);
  }).then(
    ({ prefix }) => (prefix ? 'in the name' : 'in the field'),
    ({ problem }) => problem,
  );
  expect([choice, answers]).toEqual([expected, []]);
});
