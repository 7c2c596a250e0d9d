import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { createMessageStore } from '../../lib/local/broker/message-store.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { definition, service } from '../../lib/rocketmq/grpc/protocol.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';

const GROUPS = [...'abcdefghijklmnop'];

async function startBroker() {
  const store = createMessageStore(systemClock);
  const broker = await startEmbeddedBroker({ store, topics: { T: { type: 'FIFO' } }, groups: { reader: {} } });
  onTestFinished(broker.stop);
  return {
    endpoint: broker.endpoint,
    async bodies() {
      const filter = { type: 'tag', expression: '*' } as const;
      const leases = await store.receive({
        group: 'reader',
        topic: 'T',
        filter,
        count: 32,
        invisibleMs: 1e6,
        waitMs: 0,
      });
      return leases.map(({ message }) => Buffer.from(message.body).toString()).sort();
    },
  };
}

function queueAt(endpoint: string, { name = 'a', brokerId = 0, id = 0, permission = 'READ_WRITE' } = {}) {
  const [host, port] = endpoint.split(':');
  const endpoints = new definition.Endpoints()
    .setScheme(definition.AddressScheme.IPV4)
    .setAddressesList([new definition.Address().setHost(host).setPort(Number(port))]);
  return new definition.MessageQueue()
    .setTopic(new definition.Resource().setName('T'))
    .setBroker(new definition.Broker().setName(name).setId(brokerId).setEndpoints(endpoints))
    .setId(id)
    .setPermission(definition.Permission[permission]);
}

/** One message of each group, through a proxy that answers with this route. */
async function sendAlong(endpoint: string, route) {
  const answer = vi.spyOn(service.QueryRouteResponse.prototype, 'getMessageQueuesList').mockReturnValue(route);
  const sender = await openSender(plainConnection(endpoint), 'T').finally(() => answer.mockRestore());
  onTestFinished(sender.close);
  for (const messageGroup of GROUPS) await sender.send({ messageGroup, body: Buffer.from(messageGroup) });
}

test('no message goes to a replica, which a route lists as writable too', async () => {
  const [master, replica] = [await startBroker(), await startBroker()];
  await sendAlong(master.endpoint, [queueAt(master.endpoint), queueAt(replica.endpoint, { brokerId: 1 })]);
  expect(await master.bodies()).toEqual(GROUPS);
});

test('a topic with more read queues than write queues takes messages', async () => {
  const { endpoint, bodies } = await startBroker();
  await sendAlong(endpoint, [queueAt(endpoint, { permission: 'READ' }), queueAt(endpoint, { id: 1 })]);
  expect(await bodies()).toEqual(GROUPS);
});

test('a message group keeps to its broker, in whatever order a route lists them', async () => {
  const [a, b] = [await startBroker(), await startBroker()];
  const route = [queueAt(a.endpoint), queueAt(b.endpoint, { name: 'b' })];
  await sendAlong(a.endpoint, route);
  const first = [await a.bodies(), await b.bodies()];
  expect(first.map(({ length }) => length > 0)).toEqual([true, true]);
  await sendAlong(b.endpoint, route.toReversed());
  expect([await a.bodies(), await b.bodies()]).toEqual(first);
});
