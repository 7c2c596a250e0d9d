import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { latch } from '../support/groups.ts';
import { startOutbox } from './outbox-rig.ts';

function raise(problem): never {
  throw new BrokerError(problem, `Scripted: ${problem}`);
}

const inGroup = (messageGroup: string, ...bodies: string[]) => bodies.map((body) => ({ messageGroup, body }));

test('stream records that arrive shuffled, split among overlapping relays, are published in order', async () => {
  const rig = await startOutbox();
  const groups = fc.array(fc.constantFrom('a', 'b', 'c', undefined), { minLength: 1, maxLength: 3 });
  const transaction = fc.record({ groups, arrival: fc.nat(), relay: fc.nat(2) });
  const property = fc.asyncProperty(fc.array(transaction, { minLength: 4, maxLength: 8 }), async (transactions) => {
    rig.broker.held.length = 0;
    const committed = [];
    for (const [at, { groups, ...delivery }] of transactions.entries()) {
      const messages = groups.map((messageGroup, index) => ({ messageGroup, body: `${at}.${index}` }));
      committed.push({ ...delivery, messages, row: await rig.commit(messages) });
    }
    const shuffled = committed.toSorted((a, b) => a.arrival - b.arrival);
    await Promise.all(
      [0, 1, 2].map((n) => rig.relay(shuffled.filter(({ relay }) => relay === n).map(({ row }) => row))),
    );

    const all = committed.flatMap(({ messages }) => messages);
    const lanes = ['a', 'b', 'c'].map((group) => all.filter(({ messageGroup }) => messageGroup === group));
    for (const sequence of [...lanes, ...committed.map(({ messages }) => messages)]) {
      const bodies = sequence.map(({ body }) => body);
      expect(rig.broker.held.filter((body) => bodies.includes(body))).toEqual(bodies);
    }
    expect(await rig.items()).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: 8 });
});

test('a message group stays in order when another process, whose clock is ahead, wrote the earlier row', async () => {
  const rig = await startOutbox();
  const { table } = rig.stores;
  const first = await rig.commit(inGroup('a', '1'));
  const entry = (await rig.items()).find(({ pk }) => pk.includes('lane'));
  const place = `8${first.place.slice(1)}`;
  await table.write([table.delete(entry), table.put({ ...entry, sk: place }), table.put({ ...first, place })]);

  await rig.relay([await rig.commit(inGroup('a', '2'), -3_600_000)]);
  expect(rig.broker.held).toEqual(['1', '2']);
});

test('a relay that outlives its lease repeats messages, but sends none early', async () => {
  const rig = await startOutbox();
  const rows = [await rig.commit(inGroup('a', '1', '2')), await rig.commit(inGroup('a', '3'))];
  const [reached, thaw] = [latch(), latch()];
  rig.broker.onSend = () => {
    rig.broker.onSend = () => {};
    reached.open();
    return thaw.opened;
  };
  const frozen = rig.relay([rows[0]]);
  await reached.opened;
  await rig.relay();
  expect(rig.broker.held).toEqual([]);

  rig.clock.advanceTo(rig.clock.now() + 61_000);
  await rig.relay();
  thaw.open();
  await frozen;
  expect(rig.broker.held).toEqual(['1', '2', '3', '1', '2']);
  expect(await rig.items()).toEqual([]);
});

test.each(['unreachable', 'refused', 'no-topic'])(
  'an outage of months (%s) loses nothing, makes no ticket, and shows in the age',
  async (problem) => {
    const rig = await startOutbox();
    rig.broker.onOpen = () => raise(problem);
    const large = 'x'.repeat(300_000);
    const rows = [await rig.commit(inGroup('a', '1')), await rig.commit(inGroup('a', large))];
    await rig.settle();
    for (let month = 0; month < 6; month++) {
      rig.clock.advanceTo(rig.clock.now() + 30 * 86_400_000);
      await rig.runFor('1m');
    }
    const ages = () => rig.metrics.flatMap(({ OutboxAge }) => OutboxAge ?? []);
    expect(ages().at(-1)).toBe((rig.clock.now() - rows[0].createdAt) / 1_000);

    rig.broker.onOpen = () => {};
    await rig.runFor('3m');
    expect(rig.broker.held).toEqual(['1', large]);
    expect(await rig.held()).toEqual([]);
    expect(await rig.items()).toEqual([]);
    await expect(rig.stores.bodies.read(rows[1].messages)).rejects.toThrow();
    // A local run skips the scheduled run of an empty outbox, which the deployed schedule does not.
    await rig.relay();
    expect(ages().at(-1)).toBe(0);
  },
);

test('a row that fails halfway goes on from there, and frees the groups that it is done with', async () => {
  const rig = await startOutbox();
  rig.broker.onSend = (_, topic) => topic === 'DOWN' && raise('failed');
  await rig.commit([...inGroup('a', '1'), { topic: 'DOWN', body: '2' }, { body: '3' }]);
  await rig.commit(inGroup('a', 'later'));
  await rig.settle();
  expect(rig.broker.held).toEqual(['1', 'later']);
  rig.broker.onSend = () => {};
  await rig.relay();
  expect(rig.broker.held).toEqual(['1', 'later', '2', '3']);
});

test('a batch succeeds when DynamoDB fails after a send, and the scheduled run finishes the row', async () => {
  const rig = await startOutbox();
  const rows = [await rig.commit(inGroup('a', '1')), await rig.commit(inGroup('a', '2'))];
  rig.faults.fail({ action: 'TransactWriteItems', times: 1 }, { name: 'AccessDeniedException' });
  await rig.relay(rows);
  expect(rig.broker.held).toEqual(['1']);
  await rig.runFor('2m');
  expect(rig.broker.held).toEqual(['1', '1', '2']);
});

test('a row that was deleted by hand does not block its message group', async () => {
  const rig = await startOutbox();
  const { table } = rig.stores;
  await table.write([table.delete(await rig.commit(inGroup('a', '1')))]);
  await rig.relay([await rig.commit(inGroup('a', '2'))]);
  expect(rig.broker.held).toEqual(['2']);
});

test('a scheduled run sends what the stream never delivered, and afterwards reads no item', async () => {
  const rig = await startOutbox();
  for (let row = 0; row < 40; row++) await rig.commit([{ body: row }]);
  await rig.relay();
  expect(new Set(rig.broker.held).size).toBe(40);

  const scanned = [];
  rig.faults.add({}, async (_, proceed) => {
    const reply = await proceed();
    scanned.push(JSON.parse(reply.body.toString()).ScannedCount);
    return reply;
  });
  await rig.relay();
  expect(scanned).toEqual(Array(32).fill(0));
});
