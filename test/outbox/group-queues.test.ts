import { expect, test } from 'vitest';
import { queueOfGroup } from '../../lib/rocketmq/classic/choose-queue.ts';
import { topicWriter } from '../../lib/rocketmq/classic/topic-writer.ts';
import { QueueUnavailable } from '../../lib/rocketmq/sending.ts';
import { keepQueuesIn } from '../../lib/store/outbox/kept-queues.ts';
import { startOutbox } from './outbox-rig.ts';

const GROUPS = Array.from({ length: 200 }, (_, at) => `order-${at}`);
const KEPT = { brokers: ['a', 'b'].map((broker) => ({ broker, queues: 4 })), howToReset: 'reset.' };
const broker = (name: string, more = {}) => ({ name, master: name, readQueues: 4, writeQueues: 4, ...more });

function places(...route) {
  return GROUPS.map((group) => {
    try {
      const { address, queue } = queueOfGroup('T', group, KEPT, route);
      return `${address}${queue}`;
    } catch (error) {
      return error instanceof QueueUnavailable ? 'waits' : error;
    }
  });
}
const before = places(broker('a'), broker('b'));

test.each([
  ['a broker is added', [broker('b'), broker('c')], /^$/],
  ['queues are added', [broker('b', { readQueues: 8, writeQueues: 8 })], /^$/],
  ['a master is down', [broker('b', { master: undefined })], /^b/],
  ['a broker has left the route', [], /^b/],
  ['a broker is closed to writes', [broker('b', { writeQueues: 0 })], /^b/],
  ['a queue is closed to writes, and can still be read', [broker('b', { writeQueues: 3 })], /^b3/],
])('no group moves when %s', (_, others, waiting) => {
  expect(new Set(before).size).toBe(8);
  expect(places(broker('a'), ...others)).toEqual(before.map((place) => (waiting.test(place) ? 'waits' : place)));
});

test('when queues are taken away for good, only their own groups move', () => {
  const shrunk = (queues: number) => places(broker('a'), broker('b', { readQueues: queues, writeQueues: queues }));
  for (const [from, to, gone] of [
    [before, shrunk(3), 'b3'],
    [shrunk(3), shrunk(2), 'b2'],
  ] as const) {
    expect(new Set(from.filter((place, at) => place !== to[at]))).toEqual(new Set([gone]));
    expect(to.filter((place) => place === gone || place === 'waits')).toEqual([]);
  }
});

test('senders that race agree on the queues, until the command in their advice resets them', async () => {
  const { table } = (await startOutbox()).stores;
  const keep = (queues: number, nameServers = ['ns1:9876'], home = nameServers) =>
    keepQueuesIn(table, { nameServers: home })(nameServers, 'T', [{ broker: 'a', queues }]);
  const [one, two] = await Promise.all([keep(1), keep(2)]);
  expect([two, await keep(3)]).toEqual([one, one]);
  expect(await keep(3, ['ns1:9876', 'ns2:9876'])).toEqual(one);
  expect((await keep(5, ['elsewhere:9876'], ['ns1:9876'])).brokers).toEqual([{ broker: 'a', queues: 5 }]);

  const [, TableName, key] = /--table-name (\S+) --key '(.*)'$/.exec(one.howToReset);
  await table.write([{ Delete: { TableName, Key: JSON.parse(key) } }]);
  expect((await keep(3)).brokers).toEqual([{ broker: 'a', queues: 3 }]);
});

test('however many groups wait for one master, a scheduled run reaches the rows behind them', async () => {
  const rig = await startOutbox();
  rig.broker.onSend = (body) => body === 'waits' && Promise.reject(new QueueUnavailable('Its master is down.'));
  for (const messageGroup of GROUPS.slice(0, 90)) await rig.commit([{ messageGroup, body: 'waits' }]);
  rig.clock.advanceTo(rig.clock.now() + 1);
  await rig.commit([{ body: 'free' }]);
  await rig.relay();
  expect(rig.broker.held).toEqual(['free']);
});

test('a master without its slave fails only its own groups, and is soon given no more copies', async () => {
  const stored = { a: 0, b: 0 };
  const call = async (address) => {
    stored[address]++;
    return { code: address === 'a' ? 11 : 0 };
  };
  const cluster = { namespace: '', route: async () => [broker('a'), broker('b')], call };
  const { write } = topicWriter(cluster, { nameServers: [] }, 'T');
  const outcomes = [];
  for (const messageGroup of GROUPS)
    outcomes.push(await write({ messageGroup, body: Buffer.from('x') }, { half: false }).catch((error) => error));
  const waiting = outcomes.filter((outcome) => outcome instanceof QueueUnavailable).length;
  expect([stored, waiting > 50]).toEqual([{ a: 50, b: GROUPS.length - waiting }, true]);
});
