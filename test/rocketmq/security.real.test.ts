import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectionTo, plainConnection } from '../../lib/rocketmq/connection.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';

let broker: RealBroker;
beforeAll(async () => {
  broker = await startRealBroker({
    topics: { T: {}, FORBIDDEN: {} },
    groups: { g: {}, forbidden: {} },
    tls: true,
    users: { bridge: { password: 'current', allow: ['Topic:T', 'Group:g'] } },
  });
});
afterAll(() => broker?.stop());

/** `passwords` are what the cache holds, and what a fresh read gives. */
function connection({ passwords: [cached, current = cached] = ['current'], ...settings } = {}) {
  return connectionTo(
    { endpoints: [broker.endpoint], tls: true, namespace: '', credentialsSecret: 'user', caSecret: 'ca', ...settings },
    async (id, { fresh }) =>
      id === 'ca' ? broker.ca : JSON.stringify({ accessKey: 'bridge', secretKey: fresh ? current : cached }),
  );
}

async function receive(through, { group = 'g', topic = 'T' } = {}) {
  const receiver = await openReceiver(through, {
    site: 'main',
    group,
    topic,
    ordered: false,
    filter: { type: 'tag', expression: '*' },
  });
  try {
    const deliveries = await receiver.receive({
      broker: receiver.brokers[0],
      count: 1,
      bytes: 1,
      invisibleMs: 60_000,
      waitMs: 20_000,
    });
    expect(await receiver.acknowledge(deliveries)).toEqual([]);
    return deliveries.map(({ message }) => Buffer.from(message.body).toString());
  } finally {
    await receiver.close();
  }
}

test.each([
  ['over TLS with a private CA and credentials', ['current']],
  ['after the password was rotated', ['old', 'current']],
])('sends and receives %s', async (text, passwords) => {
  const sender = await openSender(connection({ passwords }), 'T');
  await sender.send({ body: Buffer.from(text) });
  await sender.close();
  expect(await receive(connection({ passwords }))).toEqual([text]);
});

test('wrong, missing or insufficient credentials are named as such', async () => {
  const denied = { problem: 'credentials', message: expect.stringContaining('refused the credentials') };
  await expect(receive(connection({ passwords: ['wrong'] }))).rejects.toMatchObject(denied);
  await expect(receive(plainConnection(broker.endpoint))).rejects.toMatchObject(denied);
  await expect(receive(connection(), { topic: 'FORBIDDEN' })).rejects.toMatchObject(denied);
  await expect(receive(connection(), { group: 'forbidden' })).rejects.toMatchObject(denied);
});

test('a certificate from an unknown CA is refused', async () => {
  await expect(receive(connection({ caSecret: undefined }))).rejects.toMatchObject({
    problem: 'tls',
    message: expect.stringContaining('caSecret'),
  });
});

test("the name server's port is pointed out", async () => {
  await expect(receive(plainConnection(`127.0.0.1:${broker.nameServerPort}`))).rejects.toThrow('8081, not 9876');
});
