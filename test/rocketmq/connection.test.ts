import { expect, test } from 'vitest';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { connectionTo, plainConnection } from '../../lib/rocketmq/connection.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { freePort } from '../support/ports.ts';

const secretsOf = (secrets, value) =>
  connectionTo({ endpoints: [], tls: true, namespace: '', ...secrets }, async () => value).secrets({ fresh: false });

test('when no endpoint answers, the error names each', async () => {
  const endpoints = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  await expect(openSender(plainConnection(...endpoints), 'T')).rejects.toMatchObject({
    problem: 'unreachable',
    message: expect.stringMatching(
      new RegExp(endpoints.map((endpoint) => `${endpoint} cannot be reached`).join('.*'), 's'),
    ),
  });
});

test('a send to a broker that has gone is an outage and not a refused message, and closing does not fail', async () => {
  const broker = await startEmbeddedBroker({ topics: { T: {} } });
  const sender = await openSender(plainConnection(broker.endpoint), 'T');
  await broker.stop();
  await expect(sender.send({ body: Buffer.from('a') })).rejects.toMatchObject({ problem: 'unreachable' });
  await sender.close();
});

test('credentials are read from a secret as an editor saves it', async () => {
  const { credentials } = await secretsOf(
    { credentialsSecret: 'mq' },
    '\uFEFF{"accessKey":"a",\r\n"secretKey":"b"}\r\n',
  );
  expect(credentials).toEqual({ accessKey: 'a', accessSecret: 'b' });
});

test.each(['hunter2', '{"password":"hunter2"}', 'null'])(
  'a secret holding %s is refused without being quoted',
  async (value) => {
    for (const setting of ['credentialsSecret', 'caSecret']) {
      const { message } = await secretsOf({ [setting]: 'mq' }, value).catch((error) => error);
      expect(message).toMatch(/^The secret mq holds no (credentials|certificate)\. Store/);
      expect(message).not.toContain('hunter2');
    }
  },
);
