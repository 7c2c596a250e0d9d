import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { NumberValue } from '@aws-sdk/lib-dynamodb';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { createProducer } from '../../lib/producer/index.ts';
import { createTopicSenders } from '../../lib/producer/topic-senders.ts';
import { createOutcomes } from '../../lib/store/outbox/outcomes.ts';
import { freePort } from '../support/ports.ts';
import { LAYOUT, startProducerRig } from './producer-rig.ts';

const PATIENCE = { timeout: 60_000 };
const texts = (messages) => messages.map(({ text }) => text);

async function startBroker(options = {}) {
  const broker = await startEmbeddedBroker({ ...LAYOUT, ...options });
  onTestFinished(() => broker.stop());
  return broker;
}

async function start(options = {}) {
  const broker = await startBroker(options);
  return { broker, ...(await startProducerRig(broker.endpoint, { timeout: '1m' })) };
}

test('send says who holds the message, and a message group does not overtake its own outbox', async () => {
  const port = await freePort();
  const { producer, runRelay, read } = await startProducerRig(`127.0.0.1:${port}`, { timeout: '1m' });
  const send = (body: string, messageGroup = 'a') => producer.send({ topic: 'FIFO', messageGroup, body });
  expect(await send('1')).toEqual({ via: 'outbox', reason: expect.stringContaining('cannot be reached') });

  await startBroker({ port });
  expect(await send('2')).toEqual({ via: 'outbox', reason: expect.stringContaining('earlier message') });
  const { messageId } = await send('other', 'b');
  await runRelay();
  expect((await send('3')).via).toBe('broker');
  const messages = await read('FIFO', 4);
  expect(texts(messages).filter((text) => text !== 'other')).toEqual(['1', '2', '3']);
  expect(messages.find(({ text }) => text === 'other').messageId).toBe(messageId);
});

test('a send is tried four times', async () => {
  const senders = createTopicSenders(
    async () => ({ async close() {} }),
    { ...systemClock, sleep: (ms, signal) => systemClock.sleep(ms / 100, signal) },
    1e7,
  );
  const failing = (failures: number) => async () => (failures-- > 0 ? Promise.reject(new Error('boom')) : 'sent');
  expect(await senders.withRetries('T', failing(3))).toBe('sent');
  await expect(senders.withRetries('T', failing(4))).rejects.toThrow('boom');
  await senders.close();
});

test('a broker that never answers costs the timeout, and then the outbox has the message', async () => {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket)).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const { producer } = await startProducerRig(`127.0.0.1:${(silent.address() as AddressInfo).port}`, { timeout: '1s' });
  const result = await producer.send({ topic: 'ORDERS', body: 'x' });
  silent.close();
  for (const socket of sockets) socket.destroy();
  expect(result).toEqual({ via: 'outbox', reason: expect.stringContaining('within 1000 ms') });
});

test('send throws when the broker refuses the message, or when the outbox fails too', async () => {
  const { producer, faults, items } = await start();
  await expect(producer.send({ topic: 'FIFO', body: 'no group' })).rejects.toMatchObject({ problem: 'refused' });
  faults.fail({}, { name: 'AccessDeniedException' });
  await expect(producer.send({ topic: 'MISSING', body: 'x' })).rejects.toThrow('AccessDenied');
  expect(await items()).toEqual([]);
});

test('a transaction whose writes are refused throws their error, and its message is never seen', async () => {
  const { producer, order, read, items } = await start();
  await producer.transaction({ topic: 'TX', body: 'first' }, [order('A1')]);
  const error = await producer.transaction({ topic: 'TX', body: 'again' }, [order('A1')]).catch((error) => error);
  expect(error.CancellationReasons[0].Code).toBe('ConditionalCheckFailed');
  await producer.transaction({ topic: 'TX', body: 'last' }, [order('A2')]);
  expect(texts(await read('TX', 2)).sort()).toEqual(['first', 'last']);
  expect((await items()).map(({ outcome }) => outcome).sort()).toEqual(['committed', 'committed', 'rolled-back']);
});

test('a transaction writes and sends exact values, and names one that cannot be stored', async () => {
  const { producer, order, orders, read } = await start();
  const values = { amount: NumberValue.from('12345678901234567.25'), long: 2n ** 63n, at: new Date(0) };
  const put = (orderId, fields) => ({ Put: { ...order(orderId).Put, Item: { orderId, ...fields } } });
  await expect(
    producer.transaction({ topic: 'TX', body: 'never' }, [order('A0'), put('A1', { amount: Number.NaN })]),
  ).rejects.toThrow('writes[1].Put.Item.amount is NaN');
  await producer.transaction({ topic: 'TX', body: values }, [put('A2', { ...values, constructor: 'Acme' })]);

  const at = '1970-01-01T00:00:00.000Z';
  expect(await orders()).toEqual([{ orderId: 'A2', ...values, at, constructor: 'Acme' }]);
  expect(texts(await read('TX', 1))).toEqual([
    `{"amount":12345678901234567.25,"long":9223372036854775808,"at":"${at}"}`,
  ]);
});

test('a transaction whose answer was lost succeeds', async () => {
  const { producer, order, faults, read } = await start();
  faults.loseResponse({ action: 'TransactWriteItems' });
  await producer.transaction({ topic: 'TX', body: 'x' }, [order('A1')]);
  expect(texts(await read('TX', 1))).toEqual(['x']);
});

test('an answer of "roll back" fences a slow local transaction', async () => {
  const { producer, order, orders, faults, items, broker } = await start({ transactionCheckMs: 100 });
  faults.waitBefore({ action: 'TransactWriteItems' }, () =>
    vi.waitFor(async () => expect(await items()).toMatchObject([{ outcome: 'rolled-back' }]), PATIENCE),
  );
  await expect(producer.transaction({ topic: 'TX', body: 'x' }, [order('A1')])).rejects.toThrow(
    'both were rolled back',
  );
  expect(await orders()).toEqual([]);
  expect(broker.backlog('reader', 'TX')).toBe(0);
});

test('a half message that the broker lost is sent from the outbox, a quarter of an hour later', async () => {
  const { producer, order, faults, broker, runRelay, read } = await start();
  faults.waitAfter({ action: 'TransactWriteItems', times: 1 }, () => broker.stop());
  await producer.transaction({ topic: 'TX', body: 'x' }, [order('A1')]);
  const restarted = await startBroker({ port: Number(broker.endpoint.split(':')[1]) });
  await runRelay(14);
  expect(restarted.backlog('reader', 'TX')).toBe(0);
  await runRelay(16);
  expect(texts(await read('TX', 1))).toEqual(['x']);
});

test('a check-back that is answered late leaves the outbox row, since the broker may have dropped its half', async () => {
  const { producer, order, faults, broker, runRelay, read, items, stores } = await start();
  faults.waitAfter({ action: 'TransactWriteItems', times: 1 }, () => broker.stop());
  await producer.transaction({ topic: 'TX', body: 'x' }, [order('A1')]);
  const id = (await items())
    .find(({ outcome }) => outcome)
    .pk.split('#')
    .at(-1);

  // A producer that was frozen while the broker asked it.
  const thawed = createOutcomes({ ...stores, clock: { ...systemClock, now: () => Date.now() + 10 * 60_000 } });
  await thawed.answer({ ...thawed.marked({}, id), async end() {} });
  const restarted = await startBroker({ port: Number(broker.endpoint.split(':')[1]) });
  await runRelay(16);
  expect(restarted.backlog('reader', 'TX')).toBe(1);
  expect(texts(await read('TX', 1))).toEqual(['x']);
});

test('a check-back about another stage’s or team’s message gets no answer', async () => {
  const answers = [];
  const outcomes = createOutcomes({ table: { name: 'shop-dev-state' } });
  for (const mark of [undefined, 'shop-prod-state/committed', 'shop-dev-state/committed']) {
    await outcomes.answer({
      properties: { splashdownTransaction: mark },
      end: async (outcome) => answers.push([mark, outcome]),
    });
  }
  expect(answers).toEqual([['shop-dev-state/committed', 'committed']]);
});

test('a transaction on a topic that nobody answers for is refused before anything is written', async () => {
  const { producer, order, orders } = await startProducerRig('127.0.0.1:1');
  await expect(producer.transaction({ topic: 'ORDERS', body: 'x' }, [order('A1')])).rejects.toThrow(
    'transactionalTopics',
  );
  expect(await orders()).toEqual([]);
});

test('a producer outside a function that the stack set up names the missing variable', () => {
  expect(createProducer).toThrow('SPLASHDOWN_PRODUCER is not set');
});
