import { expect, test } from 'vitest';
import { createOperations } from '../../lib/operations/operations.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { startOutbox } from './outbox-rig.ts';

/** The broker refuses `bad`, which has a message behind it in its transaction, and one in its message group. */
async function withRefusedMessage() {
  const rig = await startOutbox();
  rig.broker.onSend = (body) => {
    if (body === 'bad') throw new BrokerError('refused', 'It is bad.');
  };
  await rig.commit([{ body: 'before' }, { body: 'bad', key: 'A1', messageGroup: 'a' }, { body: 'after' }]);
  await rig.commit([{ body: 'same group', messageGroup: 'a' }]);
  await rig.settle();
  await rig.commit([{ body: 'other group', messageGroup: 'b' }]);
  await rig.runFor('2m');
  const [ticket] = await rig.tickets();
  const operations = createOperations(rig.stage);
  const ref = { group: ticket.group, id: ticket.id };
  async function replay() {
    const { id } = await operations.createReplay({ selection: { tickets: [ref] } });
    await operations.runReplay(id, { waitSeconds: 0 });
    await rig.settle();
    return operations.show(ref);
  }
  return { ...rig, ticket, ref, operations, replay };
}

test('a refused message becomes a ticket and holds up only its own, until a replay sends it', async () => {
  const { ticket, broker, replay, items } = await withRefusedMessage();
  expect(ticket).toMatchObject({
    group: '@outbox',
    key: 'A1',
    envelope: { topic: 'EVENTS', body: { text: 'bad' } },
    failure: { reason: 'undeliverable', error: { message: 'It is bad.' } },
  });
  expect((await replay()).status).toBe('open');
  expect(broker.held).toEqual(['before', 'other group']);

  broker.onSend = () => {};
  expect((await replay()).status).toBe('resolved');
  expect(broker.held).toEqual(['before', 'other group', 'bad', 'after', 'same group']);
  expect(await items()).toEqual([]);
});

test('an edited body goes out in place of the refused one', async () => {
  const { operations, ref, broker, replay } = await withRefusedMessage();
  await operations.edit(ref, { text: 'mended' });
  await replay();
  expect(broker.held.slice(2)).toEqual(['mended', 'after', 'same group']);
});

test('a discard lets the messages behind the ticket go', async () => {
  const { operations, ref, broker, runFor, items } = await withRefusedMessage();
  await operations.discard({ tickets: [ref] });
  await runFor('1m');
  expect(broker.held.slice(2)).toEqual(['after', 'same group']);
  expect(await items()).toEqual([]);
});

test('a topic that stays missing on a broker that is up makes a ticket, which keeps a large body', async () => {
  const rig = await startOutbox();
  rig.broker.onOpen = (topic) => {
    if (topic === 'TYPO') throw new BrokerError('no-topic', 'There is no topic TYPO.');
  };
  const large = 'x'.repeat(200_000);
  await rig.commit([{ topic: 'TYPO', body: large }]);
  await rig.commit([{ body: 'unrelated' }]);
  await rig.runFor('3m');
  expect(rig.broker.held).toEqual(['unrelated']);
  expect(await rig.tickets()).toEqual([]);

  await rig.runFor('3m');
  const [{ envelope, failure }] = await rig.tickets();
  expect(failure.error.message).toBe('There is no topic TYPO.');
  expect(await rig.items()).toEqual([]);
  expect(Buffer.from(await rig.stores.bodies.read(envelope.body)).toString()).toBe(large);
});

test('a replay outlasts the miss that a proxy has cached, and reopens its ticket only if the topic stays missing', async () => {
  const { broker, replay, runFor, operations, ref } = await withRefusedMessage();
  const miss = (topic) => {
    if (topic === 'EVENTS') throw new BrokerError('no-topic', 'There is no topic EVENTS.');
  };
  broker.onSend = () => {};
  broker.onOpen = miss;
  await replay();
  await runFor('6m');
  expect(await operations.show(ref)).toMatchObject({
    status: 'open',
    failure: { error: { message: 'There is no topic EVENTS.' } },
  });

  await replay();
  broker.onOpen = () => {};
  await runFor('2m');
  expect((await operations.show(ref)).status).toBe('resolved');
  expect(broker.held.slice(2)).toEqual(['bad', 'after', 'same group']);
});

test('a missing topic makes a ticket too when the user may only read the topics that the stage consumes', async () => {
  const rig = await startOutbox();
  rig.broker.onOpen = (topic) => {
    throw new BrokerError(topic === 'TYPO' ? 'no-topic' : 'credentials', 'Scripted.');
  };
  await rig.commit([{ topic: 'TYPO', body: 'x' }]);
  await rig.commit([{ topic: 'FORBIDDEN', body: 'waits' }]);
  await rig.runFor('6m');
  expect(await rig.tickets()).toMatchObject([{ envelope: { topic: 'TYPO' } }]);
  expect(await rig.items()).toMatchObject([{ summary: { topics: ['FORBIDDEN'] } }]);
});

/** `stuck` always fails on the broker `a`, and has a message behind it. */
async function withFailingMessage(othersGoTo: string, problem: 'failed' | 'credentials' = 'failed') {
  const rig = await startOutbox();
  const failsOnce = new Set<string>();
  rig.broker.brokerFor = (body) => (body === 'stuck' ? 'a' : othersGoTo);
  rig.broker.onSend = (body) => {
    if (body === 'stuck' || failsOnce.delete(body)) throw new BrokerError(problem, 'Store error.');
  };
  const stuck = await rig.commit([{ body: 'stuck', messageGroup: 'g' }]);
  await rig.commit([{ body: 'behind', messageGroup: 'g' }]);
  await rig.relay([stuck]);
  /** Each time, another relay sends another row, and `stuck` is tried again. */
  async function pass(times: number, minutes: number, { flaky = false } = {}) {
    for (let time = 0; time < times; time++) {
      rig.clock.advanceTo(rig.clock.now() + minutes * 60_000);
      const other = await rig.commit([{ body: 'other' }]);
      if (flaky) {
        failsOnce.add('other');
        await rig.relay([other]);
      }
      await rig.relay([other]);
      await rig.relay([stuck]);
    }
  }
  return { ...rig, stuck, pass };
}

test('a message that fails for half an hour on a broker that takes others becomes a ticket', async () => {
  const rig = await withFailingMessage('a');
  await rig.pass(4, 1);
  await rig.pass(5, 5);
  expect(await rig.tickets()).toEqual([]);
  await rig.pass(1, 5);
  const [{ group, id, envelope, failure }] = await rig.tickets();
  expect([group, envelope.body, failure.error.message]).toEqual(['@outbox', { text: 'stuck' }, 'Store error.']);
  expect(rig.broker.held).not.toContain('behind');

  await createOperations(rig.stage).discard({ tickets: [{ group, id }] });
  await rig.relay([rig.stuck]);
  expect(rig.broker.held.at(-1)).toBe('behind');
  expect(await rig.items()).toEqual([]);
});

test.each([
  ['only another broker takes messages', 'b', 'failed', false],
  ['its broker fails other messages too, at first', 'a', 'failed', true],
  ['its credentials are refused', 'a', 'credentials', false],
] as const)('a message waits for days with no ticket while %s', async (_, othersGoTo, problem, flaky) => {
  const rig = await withFailingMessage(othersGoTo, problem);
  await rig.pass(7, 24 * 60, { flaky });
  expect(await rig.tickets()).toEqual([]);
  rig.broker.onSend = () => {};
  await rig.relay([rig.stuck]);
  expect(rig.broker.held.slice(-2)).toEqual(['stuck', 'behind']);
});
