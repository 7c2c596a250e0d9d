import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { MAX_BODY_BYTES } from '../../lib/core/envelope.ts';
import type { HalfMessage } from '../../lib/core/outgoing-message.ts';
import { answerCheckBacks } from '../../lib/lambda/bridge/check-backs.ts';
import { createRelayHandler, isNewRow } from '../../lib/lambda/relay/handler.ts';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { queueReader } from '../../lib/rocketmq/classic/reader.ts';
import { plainClassicConnection } from '../../lib/rocketmq/connection.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { openHalfSender } from '../../lib/rocketmq/transactions.ts';
import { createOutcomes } from '../../lib/store/outbox/outcomes.ts';
import { timerQueue } from '../../lib/topology/timer-queue.ts';
import { textOf } from '../outbox/outbox-rig.ts';
import { startProducerRig } from '../producer/producer-rig.ts';
import { type RealBroker, type RocketMqVersion, startRealBroker } from '../support/real-broker.ts';

const PATIENCE = { timeout: 120_000, interval: 200 };
const UPDATE_BROKER_SETTINGS = 25;

/** What the senders, the producer and the relay rely on over the classic protocol. */
export function describeClassicSending(version: RocketMqVersion) {
  if (version !== '4.8.0') {
    test(`sending to RocketMQ ${version} works with ACL and TLS, and a refusal is no fault of the message`, async () => {
      const users = { publisher: { password: 'password', allow: ['Topic:TX'] } };
      const broker = await startRealBroker({ version, topics: { TX: {}, OTHER: {} }, users, tls: true });
      onTestFinished(() => broker.stop());
      const secrets = async () => ({
        credentials: { accessKey: 'publisher', accessSecret: 'password' },
        ca: broker.ca,
      });
      const connection = { ...plainClassicConnection(broker.nameServer), tls: true, secrets };
      const message = { body: Buffer.from('x'), properties: { région: '华东' } };

      const checks: HalfMessage[] = [];
      const halves = await openHalfSender(connection, 'TX', (half) => checks.push(half));
      onTestFinished(halves.close);
      const { messageId } = await halves.sendHalf(message);
      const check = await vi.waitUntil(() => checks[0], PATIENCE);
      expect(check).toMatchObject({ messageId, properties: message.properties });
      await check.end('committed');

      const other = await openSender(connection, 'OTHER');
      onTestFinished(other.close);
      await expect(other.send(message)).rejects.toMatchObject({ problem: 'credentials' });
    });
  }

  describe(`sending to RocketMQ ${version}`, () => {
    const isCluster = version === '4.9.7';
    let broker: RealBroker;
    let topics = 0;

    beforeAll(async () => {
      broker = await startRealBroker({
        version,
        ...(isCluster && { masters: 2, slaves: true }),
        topics: { TX: { type: 'TRANSACTION' }, ORDERS: {} },
        groups: { reader: {} },
        settings: {
          autoCreateTopicEnable: 'true',
          transactionCheckMax: '1000',
          ...(version === '5.5.0' && { timerWheelEnable: 'false' }),
        },
      });
    });
    afterAll(() => broker?.stop());

    const connection = (namespace = '') => ({ ...plainClassicConnection(broker.nameServer), namespace });
    const startRig = () => startProducerRig({ nameServers: [broker.nameServer] }, { timeout: '1m' });
    const text = (body: string) => ({ body: Buffer.from(body) });

    async function newTopic(prefix = '') {
      const topic = `T${++topics}`;
      await broker.command(`topic ${prefix}${topic}`);
      return topic;
    }
    function closing<T extends { close(): unknown }>(opened: T) {
      onTestFinished(async () => void (await opened.close()));
      return opened;
    }
    const sender = async (topic: string, namespace?: string) => closing(await openSender(connection(namespace), topic));

    /** All that the masters hold, queue by queue, once there are at least this many. */
    function read(topic: string, count: number, wanted = (_message) => true) {
      const filter = { type: 'tag', expression: '*' } as const;
      const reader = queueReader(closing(openCluster(connection())), { site: 'main', group: 'reader', topic, filter });
      return vi.waitFor(async () => {
        const found = [];
        for (const { name, master, readQueues } of await reader.route()) {
          for (let queue = 0; master && queue < readQueues; queue++) {
            for (let next = 0, max = 1, messages = []; next < max; found.push(...messages.filter(wanted)))
              ({ next, max, messages } = await reader
                .at(name, master)
                .pull(queue, next, { count: 32, bytes: 1e8, waitMs: 0 }));
          }
        }
        expect(found.length).toBeGreaterThanOrEqual(count);
        return found.map((message) => ({ ...message, at: `${message.place.broker}/${message.place.queue}` }));
      }, PATIENCE);
    }

    test('a message arrives with all of its fields, in its namespace', async () => {
      const topic = await newTopic('shop%');
      const fields = {
        tag: 'PAID',
        properties: { région: '华东' },
        messageGroup: '用户1',
        body: Buffer.of(0, 1, 2, 255),
      };
      const { messageId } = await (await sender(topic, 'shop')).send({ ...fields, key: ['A1', 'u1'] });
      expect(await read(`shop%${topic}`, 1)).toMatchObject([{ ...fields, keys: ['A1', 'u1'], messageId }]);
    });

    test('a body of 4 MiB arrives whole, or is refused by 4.8 if it does not compress', async () => {
      const topic = await newTopic();
      const { send } = await sender(topic);
      const bodies = { plain: Buffer.alloc(MAX_BODY_BYTES, 'order'), noise: randomBytes(MAX_BODY_BYTES) };
      await send({ tag: 'plain', body: bodies.plain });
      const noise = await send({ tag: 'noise', body: bodies.noise }).catch((error) => error);
      expect(noise.problem).toBe(version === '4.8.0' ? 'refused' : undefined);
      const found = await read(topic, noise.problem ? 1 : 2);
      expect(found.filter(({ tag, body }) => !bodies[tag].equals(body)).length).toBe(0);
    });

    test('what would arrive changed or early is refused, and nothing is stored', async () => {
      const topic = await newTopic();
      const { send } = await sender(topic);
      for (const [change, why] of [
        [{ properties: { note: 'a\x02DELAY\x013' } }, 'separate properties'],
        [{ properties: { DELAY: '3' } }, "the broker's own"],
        [{ properties: { note: '华'.repeat(11_000) } }, '31 KiB'],
        [{ body: Buffer.alloc(MAX_BODY_BYTES + 1) }, '4 MiB'],
        [{ deliverAt: Date.now() + 3_600_000 }, 'not due yet'],
      ] as const) {
        const refusal = { problem: 'refused', message: expect.stringContaining(why) };
        await expect(send({ ...text('x'), ...change })).rejects.toMatchObject(refusal);
      }
      await send(text('fine'));
      expect((await read(topic, 1)).map(textOf)).toEqual(['fine']);
    });

    test('a message that is due keeps its deliverAt, and needs no timer on the broker', async () => {
      const topic = await newTopic();
      const deliverAt = Date.now() + 1_000;
      await (await sender(topic)).send({ ...text('x'), deliverAt });
      const [message] = await read(topic, 1);
      expect([message.deliverAt, message.properties]).toEqual([deliverAt, {}]);
      expect(message.storedAt).toBeGreaterThanOrEqual(deliverAt);
    });

    test('the outbox holds a timed message, and its timer has the relay send it', async () => {
      const topic = await newTopic();
      const { producer, embedded, topology, platform } = await startRig();
      const { lambda } = embedded;
      const functionName = topology.relay.name;
      lambda.define(functionName, { timeout: 120, create: () => createRelayHandler(topology, platform) });
      lambda.mapStream({ functionName, tableName: topology.stateTable.name, filter: isNewRow });
      lambda.mapQueue({ functionName, queueName: timerQueue(topology).name, batchSize: 10 });
      const stop = new AbortController();
      const running = lambda.run(stop.signal);

      const deliverAt = Date.now() + 3_000;
      await producer.send({ topic, body: 'x', deliverAt });
      const found = await read(topic, 1).finally(() => stop.abort());
      await running;
      expect(found).toMatchObject([{ deliverAt, storedAt: expect.toSatisfy((at) => at >= deliverAt) }]);
    });

    if (version === '5.5.0') {
      test("over gRPC with the broker's timer off, a due message reaches any topic but a DELAY one", async () => {
        await broker.command('topic MIXED type=MIXED');
        await broker.command('topic DELAY type=DELAY');
        const { producer } = await startProducerRig(broker.endpoint, { timeout: '1m' });
        const due = { body: 'x', deliverAt: Date.now() };
        expect(await producer.send({ topic: 'MIXED', ...due })).toMatchObject({ via: 'broker' });
        await expect(producer.send({ topic: 'DELAY', ...due })).rejects.toThrow('timerWheelEnable=true');
        expect(await read('MIXED', 1)).toHaveLength(1);
      });
    }

    test('a missing topic is not created, and its message becomes a ticket', async () => {
      const { producer, runRelay, tickets } = await startRig();
      expect(await producer.send({ topic: 'TYPO', body: 'x' })).toMatchObject({ via: 'outbox' });
      for (let minute = 0; minute < 5; minute++) await runRelay(minute);
      expect(await tickets()).toMatchObject([{ topic: 'TYPO', reason: 'undeliverable' }]);
      await expect(sender('TYPO')).rejects.toMatchObject({ problem: 'no-topic' });
    });

    test('a transaction is delivered if and only if its writes commit, and the broker confirms the commit', async () => {
      const { producer, order, items } = await startRig();
      const message = (body: string) => ({ topic: 'TX', tag: 'live', body });
      await producer.transaction(message('first'), [order('A1')]);
      await expect(producer.transaction(message('second'), [order('A1')])).rejects.toThrow('ConditionalCheckFailed');
      expect(await producer.send({ ...message('plain'), deliverAt: Date.now() })).toMatchObject({ via: 'broker' });
      // A check-back that crosses a commit makes a second copy, so each is waited for by itself.
      for (const body of ['first', 'plain']) await read('TX', 1, (message) => textOf(message) === body);
      const found = await read('TX', 2, ({ tag }) => tag === 'live');
      expect(new Set(found.map(textOf))).toEqual(new Set(['first', 'plain']));
      expect((await items()).filter(({ sk }) => sk !== 'outcome')).toEqual([]);
    });

    test('a commit that the broker did not get fails, and the bridge answers for the sender that died', async () => {
      const { stores, platform, topology, items } = await startRig();
      const outcomes = createOutcomes(stores);
      const dying = await openHalfSender(connection(), 'TX', () => {});
      const half = (body: string, id?: string) => dying.sendHalf(outcomes.marked({ ...text(body), tag: 'dead' }, id));
      const [committed] = [await half('committed'), await half('undecided', 'never-committed')];
      await dying.close();
      await expect(committed.end('committed')).rejects.toMatchObject({ problem: 'unreachable' });

      const stop = new AbortController();
      const answering = answerCheckBacks(topology, platform, stop.signal);
      await vi.waitFor(async () => expect(await items()).toMatchObject([{ outcome: 'rolled-back' }]), PATIENCE);
      await read('TX', 1, ({ tag }) => tag === 'dead');
      stop.abort();
      await answering;
      const found = await read('TX', 1, ({ tag }) => tag === 'dead');
      expect(new Set(found.map(({ messageId }) => messageId))).toEqual(new Set([committed.messageId]));
    });

    if (version !== '5.5.0') {
      test('a message that is stored but not safe stays in the outbox, and every copy has one ID', async () => {
        const topic = `T${++topics}`;
        await broker.command(`topic ${topic} on=broker-a`);
        const cluster = closing(openCluster(connection()));
        const [{ master }] = await cluster.route(topic);
        const become = (role: string) =>
          cluster.call(master, { code: UPDATE_BROKER_SETTINGS, body: Buffer.from(`brokerRole=${role}`) });
        if (isCluster) await broker.command('stop broker-a-slave');
        await become('SYNC_MASTER');

        const { producer, runRelay, items } = await startRig();
        const result = await producer.send({ topic, body: 'x' });
        await runRelay();
        const waiting = await items();
        await become('ASYNC_MASTER');
        if (isCluster) await broker.command('start broker-a-slave');
        expect(result).toEqual({ via: 'outbox', reason: expect.stringContaining('does not count as sent') });
        expect(waiting).toMatchObject([{ sk: 'row' }]);

        await runRelay(1);
        expect(await items()).toEqual([]);
        // Four tries of the producer's, and two of the relay's.
        expect(new Set((await read(topic, 6)).map(({ messageId }) => messageId)).size).toBe(1);
      });
    }

    if (!isCluster) return;
    const groups = Array.from({ length: 16 }, (_, at) => `order-${at}-客户`);

    test("a message group shares its queue with a Java producer's selector", async () => {
      const topic = await newTopic();
      await broker.produce(
        topic,
        groups.map((shard) => ({ shard, body: shard })),
        { mode: 'selector' },
      );
      const { send } = await sender(topic);
      for (const messageGroup of groups) await send({ ...text(messageGroup), messageGroup });
      const found = await read(topic, 32);
      expect(new Set(found.map((message) => `${textOf(message)} ${message.at}`)).size).toBe(16);
    });

    test('a group keeps its queue and order while its master is down or gone, and other messages go on', async () => {
      const topic = await newTopic();
      const { producer, commit, runRelay, items, tickets } = await startRig();
      const early = await sender(topic);
      async function round(step: number) {
        for (const messageGroup of groups) await commit(await producer.outbox({ topic, messageGroup, body: step }));
        await runRelay(step * 10);
        for (let n = 0; n < 4; n++) await early.send(text('free'));
        return (await items()).filter(({ sk }) => sk === 'row').length;
      }
      expect(await round(0)).toBe(0);
      await broker.command('stop broker-b');
      const stuck = await round(1);
      expect([stuck > 0, stuck < 16]).toEqual([true, true]);
      await broker.command('stop broker-b-slave');
      expect(await round(2)).toBe(2 * stuck);
      await broker.command('start broker-b');
      await broker.command(`topic ${topic} queues=7`);
      expect([await round(3), await tickets()]).toEqual([0, []]);

      const found = await read(topic, 80);
      for (const group of groups) {
        const own = found.filter(({ messageGroup }) => messageGroup === group);
        expect([own.map(textOf).join(''), new Set(own.map(({ at }) => at)).size]).toEqual(['0123', 1]);
      }
    });
  });
}
