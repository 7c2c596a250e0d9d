import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Producer, SimpleConsumer } from 'rocketmq-client-nodejs';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import type { BrokerLayout } from '../../lib/local/broker/layout.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { NO_NAMESPACE, resourceIn } from '../../lib/rocketmq/grpc/naming.ts';
import { definition, service } from '../../lib/rocketmq/grpc/protocol.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { openProducer, openSender } from '../../lib/rocketmq/grpc/sender.ts';
import { FILTERED, SQL } from './filters.ts';

const plain = ['fields', 'bodies', 'filtered', 'hidden', 'released', 'overflow', 'poison', 'refusing', 'stock'];
const LAYOUT: BrokerLayout = {
  topics: {
    ...Object.fromEntries(plain.map((name) => [name, {}])),
    fifo: { type: 'FIFO', queues: 1 },
    delayed: { type: 'DELAY' },
    transactions: { type: 'TRANSACTION' },
  },
  groups: {
    ...Object.fromEntries([...plain, 'delayed', 'transactions'].map((name) => [name, {}])),
    ...Object.fromEntries(Object.keys(SQL).map((_, index) => [`sql${index}`, {}])),
    fifo: { ordered: true },
    poison: { retries: 1 },
    'splashdown-dlq': { retries: 10_000 },
  },
};

const texts = (deliveries) => deliveries.map(({ message }) => Buffer.from(message.body).toString());

/** What the product relies on in a broker. `start` must have open transactions checked every few seconds. */
export function describeRocketMq(
  start: (layout: BrokerLayout) => Promise<{ endpoint: string; stop(): Promise<void> }>,
) {
  let broker: Awaited<ReturnType<typeof start>>;
  const opened = [];
  beforeAll(async () => {
    broker = await start(LAYOUT);
  });
  afterAll(async () => {
    await Promise.all(opened.map((client) => client.close()));
    await broker?.stop();
  });

  async function send(topic, ...messages) {
    const sender = await openSender(plainConnection(broker.endpoint), topic);
    try {
      for (const message of messages) await sender.send({ ...message, body: Buffer.from(message.body) });
    } finally {
      await sender.close();
    }
  }

  async function subscribe(topic, overrides = {}) {
    const filter = { type: 'tag', expression: '*' };
    const subscription = { site: 'main', group: topic, topic, ordered: false, filter, ...overrides };
    const receiver = await openReceiver(plainConnection(broker.endpoint), subscription);
    opened.push(receiver);
    const poll = (request = {}) =>
      receiver.receive({
        broker: receiver.brokers[0],
        count: 32,
        bytes: Infinity,
        invisibleMs: 120_000,
        waitMs: 1_000,
        ...request,
      });
    const take = async (count, request = {}) => {
      const taken = [];
      while (taken.length < count) taken.push(...(await poll(request)));
      return taken;
    };
    return { ...receiver, poll, take };
  }

  describe.concurrent('a broker', { timeout: 120_000 }, () => {
    test('delivers the tag, keys and properties, and splits keys on spaces', async () => {
      await send('fields', { body: '订单 🍵', tag: 'PAID', key: ['A1', 'B 2'], properties: { région: '华东' } });
      const [delivery] = await (await subscribe('fields')).take(1);
      expect(texts([delivery])).toEqual(['订单 🍵']);
      expect(delivery.attempt).toBe(1);
      expect(delivery.message).toMatchObject({
        site: 'main',
        topic: 'fields',
        tag: 'PAID',
        keys: ['A1', 'B', '2'],
        properties: { région: '华东' },
        messageGroup: undefined,
        deliverAt: undefined,
        place: { offset: 0 },
      });
      expect(Math.abs(delivery.message.storedAt - delivery.message.bornAt)).toBeLessThan(60_000);
    });

    test('carries bodies of one byte and of 4 MiB', async () => {
      const bodies = [randomBytes(1), randomBytes(4 * 1024 * 1024)];
      await send('bodies', ...bodies.map((body) => ({ body })));
      const received = (await (await subscribe('bodies')).take(2)).map(({ message }) => message.body);
      expect(bodies.map((body) => received.some((other) => body.equals(other)))).toEqual([true, true]);
    });

    test('filters by tag and by SQL92', async () => {
      await send('filtered', ...Object.entries(FILTERED).map(([body, fields]) => ({ body, ...fields })));
      const selected = async (group, filter) => {
        const receiver = await subscribe('filtered', { group, filter });
        return texts([...(await receiver.take(1)), ...(await receiver.poll())])
          .sort()
          .join('');
      };
      const results = Object.keys(SQL).map(async (expression, index) => [
        expression,
        await selected(`sql${index}`, { type: 'sql', expression }),
      ]);
      expect(Object.fromEntries(await Promise.all(results))).toEqual(SQL);
      expect(await selected('filtered', { type: 'tag', expression: 'CREATED||SHIPPED' })).toBe('c');
    });

    test('delivers again what is not acknowledged in time, and refuses the old handle', async () => {
      await send('hidden', { body: 'a' }, { body: 'b' });
      const receiver = await subscribe('hidden');
      const [kept] = await receiver.take(1, { count: 1 });
      const [dropped] = await receiver.take(1, { invisibleMs: 1_000 });
      const [again] = await receiver.take(1);
      expect([texts([again]), again.attempt]).toEqual([texts([dropped]), 2]);
      expect(await receiver.acknowledge([kept, dropped, again])).toEqual([dropped]);
    });

    test('delivers a released message again', async () => {
      await send('released', { body: 'a' });
      const receiver = await subscribe('released');
      await receiver.release((await receiver.take(1))[0], 1_000);
      expect(texts(await receiver.take(1))).toEqual(['a']);
    });

    test('takes back the messages of a receive that exceed its bytes', async () => {
      await send('overflow', { body: 'aaa' }, { body: 'bbb' }, { body: 'ccc' });
      const receiver = await subscribe('overflow');
      const first = await receiver.take(1, { bytes: 3 });
      expect(first).toHaveLength(1);
      expect(texts([...first, ...(await receiver.take(2))]).sort()).toEqual(['aaa', 'bbb', 'ccc']);
    });

    test("blocks an orderly group's queue, and starts again at the first unacknowledged message", async () => {
      await send('fifo', ...['1', '2', '3', '4'].map((body) => ({ body, messageGroup: 'A' })));
      const receiver = await subscribe('fifo', { ordered: true });
      await sleep(200);
      const batch = await receiver.take(1, { count: 3 });
      expect([texts(batch), batch[0].message.messageGroup]).toEqual([['1', '2', '3'], 'A']);
      await receiver.acknowledge(batch.slice(0, 1));
      expect(await receiver.poll()).toEqual([]);
      await Promise.all(batch.slice(1).map((delivery) => receiver.release(delivery, 100)));
      expect(texts(await receiver.take(3))).toEqual(['2', '3', '4']);
    });

    test("moves a message that is never acknowledged to the group's %DLQ% topic", async () => {
      await send('poison', { body: 'a', tag: 'PAID' });
      const receiver = await subscribe('poison');
      await receiver.take(2, { invisibleMs: 1_000 });
      const deadLetters = await vi.waitFor(
        async () => {
          expect(await receiver.poll({ waitMs: 4_000 })).toEqual([]);
          return subscribe('%DLQ%poison', { group: 'splashdown-dlq' });
        },
        { timeout: 90_000 },
      );
      const found = await deadLetters.take(1);
      expect([texts(found), found[0].message.tag]).toEqual([['a'], 'PAID']);
      expect(await deadLetters.acknowledge(found)).toEqual([]);

      // Why the bridge reads it with another group: its own is given nothing, and the topic gains a copy.
      expect(await (await subscribe('%DLQ%poison', { group: 'poison' })).poll({ count: 1 })).toEqual([]);
      expect(texts(await deadLetters.take(1, { count: 1 }))).toEqual(['a']);
    });

    test('holds a delayed message until it is due', async () => {
      const receiver = await subscribe('delayed');
      const deliverAt = Date.now() + 2_000;
      await send('delayed', { body: 'a', deliverAt });
      const [{ message }] = await receiver.take(1);
      expect(message.deliverAt).toBe(deliverAt);
      // The real broker's timer counts whole seconds.
      expect(message.storedAt).toBeGreaterThan(deliverAt - 1_500);
    });

    test('delivers a transaction that commits, and asks a producer about one left open', async () => {
      const { COMMIT, ROLLBACK } = definition.TransactionResolution;
      const end = ({ link, messageId, transactionId }, resolution) => {
        const request = new service.EndTransactionRequest()
          .setTopic(resourceIn(NO_NAMESPACE, 'transactions'))
          .setMessageId(messageId);
        request.setTransactionId(transactionId).setResolution(resolution);
        return link.call((stub, ...rest) => stub.endTransaction(request, ...rest));
      };
      const producer = await openProducer(plainConnection(broker.endpoint), 'transactions', (command, link) => {
        const check = command.getRecoverOrphanedTransactionCommand();
        const messageId = check.getMessage().getSystemProperties().getMessageId();
        const body = Buffer.from(check.getMessage().getBody_asU8()).toString();
        if (body === 'checked') void end({ link, messageId, transactionId: check.getTransactionId() }, COMMIT);
      });
      opened.push(producer);
      const begin = (body) => producer.send({ body: Buffer.from(body) }, { transactional: true });
      await end(await begin('rolled back'), ROLLBACK);
      await end(await begin('committed'), COMMIT);
      await begin('checked');
      expect(texts(await (await subscribe('transactions')).take(2)).sort()).toEqual(['checked', 'committed']);
    });

    test.each([
      ['an empty body', { body: '' }],
      ['a body over 4 MiB', { body: 'x'.repeat(4 * 1024 * 1024 + 1) }],
      ['a tag with |', { tag: 'a|b' }],
      ['a control character in a key', { key: 'a\nb' }],
      ['a reserved property', { properties: { TAGS: 'a' } }],
      ['properties over 16 KiB', { properties: { long: 'x'.repeat(17_000) } }],
      ['a message group on a NORMAL topic', { messageGroup: 'A' }],
      ['a delay on a NORMAL topic', { deliverAt: Date.now() + 3_600_000 }],
      ['a delay together with a message group', { messageGroup: 'A', deliverAt: 1 }],
    ])('refuses %s, which is no outage', async (_, fields) => {
      await expect(send('refusing', { body: 'a', ...fields })).rejects.toMatchObject({ problem: 'refused' });
    });

    test('names a topic with no route and how to look for it, and a missing group and how to create it', async () => {
      await expect(send('absent', { body: 'a' })).rejects.toThrow(
        /no route to the topic absent.*try again.*mqadmin topicRoute -n NAMESRV -t absent$/,
      );
      await expect(subscribe('absent', { group: 'refusing' })).rejects.toMatchObject({ problem: 'no-topic' });
      await expect(subscribe('refusing', { group: 'absent' })).rejects.toThrow(
        /no group absent.*updateSubGroup .* -g absent$/,
      );
    });

    test('a FIFO topic does not make a group orderly: it is refused, with the command that fixes it', async () => {
      await expect(subscribe('fifo', { group: 'refusing', ordered: true })).rejects.toThrow(
        /updateSubGroup .* -g refusing -o true/,
      );
    });

    test.each(["region == 'eu'", "region > 'eu'", 'cents IN (1)', "(region = 'eu'"])(
      'refuses the filter %s',
      async (expression) => {
        const receiver = await subscribe('refusing', { filter: { type: 'sql', expression } });
        await expect(receiver.poll()).rejects.toMatchObject({ problem: 'filter' });
      },
    );

    test('serves the unchanged official client', async () => {
      const logger = { debug() {}, info() {}, warn() {}, error() {} };
      const options = { endpoints: broker.endpoint, namespace: '', logger, requestTimeout: 20_000 };
      const producer = new Producer({ ...options, topic: 'stock' });
      const subscriptions = new Map([['stock', '*']]);
      const consumer = new SimpleConsumer({ ...options, consumerGroup: 'stock', subscriptions, awaitDuration: 20_000 });
      const spies = [producer, consumer].map((client) => vi.spyOn(client, 'createTelemetryStream'));
      await Promise.all([producer.startup(), consumer.startup()]);
      await producer.send({ topic: 'stock', body: Buffer.from('a') });
      const [message] = await consumer.receive(1, 30_000);
      await consumer.ack(message);
      await Promise.all([producer.shutdown(), consumer.shutdown()]);
      // Its shutdown leaves these streams without a listener, so that the broker's end would be an uncaught error.
      for (const { value } of spies.flatMap((spy) => spy.mock.results)) value.on('error', () => {});
      expect([message.body.toString(), message.corrupted]).toEqual(['a', undefined]);
    });
  });
}
