import { expect, test } from 'vitest';
import { journal, latch } from '../support/groups.ts';
import { bodyOf, DENIED, numbered, SEND, startRig, textsOf } from './rig.ts';

const KEYS = [...'ABCDEFGH'];
const stepsOf = (texts, key) => texts.filter((text) => text.startsWith(key));

const PRODUCERS = {
  'message groups': [true, (key) => ({ messageGroup: key })],
  'a queue selector': [true, (key) => ({ queue: key.charCodeAt(0) })],
  'a queue selector, ordered by keys': [{ by: 'keys' }, (key) => ({ queue: key.charCodeAt(0), keys: [key] })],
};

test.each(Object.keys(PRODUCERS))('order holds through two bridges and every kind of failed send: %s', async (kind) => {
  const [ordered, fields] = PRODUCERS[kind];
  const rig = await startRig([journal({ ordered })]);
  for (const step of numbered(15)) for (const key of KEYS) rig.publish(key + step, { tag: 'STEP', ...fields(key) });

  let calls = 0;
  const timesRefused = new Map();
  // Often enough that the pump gives the entry back, and with it what came after.
  const stubborn = rig.faults.rejectEntries(
    SEND,
    (entry) =>
      bodyOf(entry).endsWith('7') &&
      (timesRefused.get(bodyOf(entry)) ?? 0) < 8 &&
      timesRefused.set(bodyOf(entry), (timesRefused.get(bodyOf(entry)) ?? 0) + 1),
  );
  const failed = rig.faults.fail({ ...SEND, when: () => ++calls % 5 === 0 }, DENIED);
  const lost = rig.faults.add({ ...SEND, when: () => calls % 7 === 0 }, async (_, proceed) => {
    await proceed();
    throw new Error('The response was lost.');
  });
  rig.bridge();
  rig.bridge();
  await rig.until(() => rig.backlog() === 0, 100);

  const texts = textsOf(await rig.takeQueued());
  for (const key of KEYS) expect(stepsOf(texts, key)).toEqual(numbered(15, key));
  expect(Math.min(stubborn.hits(), failed.hits(), lost.hits())).toBeGreaterThan(0);
});

test('a call holds one entry of each order key', async () => {
  const rig = await startRig([journal()]);
  for (const body of ['Z1', 'A1', 'A2', 'B1', 'A3', 'B2'])
    rig.publish(body, { tag: 'STEP', messageGroup: body[0], queue: 0 });
  const calls = [];
  rig.faults.waitBefore(SEND, ({ input }) => calls.push(input.Entries.map(bodyOf)));
  rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  expect(calls).toEqual([['Z1'], ['A1', 'B1'], ['A2', 'B2'], ['A3']]);
});

test('when SQS rejects one entry, only what came before it in its queue is acknowledged', async () => {
  const rig = await startRig([journal()]);
  for (const body of ['Z1', 'A1', 'B1', 'C1', 'B2', 'C2'])
    rig.publish(body, { tag: 'STEP', messageGroup: body[0], queue: 0 });
  const rejecting = rig.faults.rejectEntries(SEND, (entry) => bodyOf(entry) === 'B1');
  rig.bridge();
  await rig.until(() => rejecting.hits() > 3);
  expect(rig.backlog()).toBe(4);
  expect(textsOf(await rig.takeQueued()).sort()).toEqual(['A1', 'C1', 'Z1']);

  rejecting.clear();
  await rig.until(() => rig.backlog() === 0);
  const rest = textsOf(await rig.takeQueued());
  expect([stepsOf(rest, 'B'), stepsOf(rest, 'C')]).toEqual([['B1', 'B2'], ['C2']]);
});

test('a bridge that stalls past its invisibility and then goes on puts nothing out of order', async () => {
  const rig = await startRig([journal()]);
  for (const body of numbered(6, 'A')) rig.publish(body, { tag: 'STEP', messageGroup: 'A' });
  const thaw = latch();
  const stalled = rig.faults.waitBefore(
    { ...SEND, times: 1, when: ({ Entries }) => bodyOf(Entries[0]) === 'A2' },
    thaw.opened,
  );
  const stop = rig.bridge();
  await stalled.reached;
  rig.bridge();
  await rig.until(() => rig.backlog() === 0, 1_000);
  thaw.open();
  await stop();
  expect(textsOf(await rig.takeQueued())).toEqual(numbered(6, 'A'));
});

test('two messages with one ID and one body both arrive', async () => {
  const rig = await startRig([journal()]);
  for (const _ of [1, 2]) rig.publish('A1', { tag: 'STEP', messageGroup: 'A', messageId: 'same' });
  rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  expect(textsOf(await rig.takeQueued())).toEqual(['A1', 'A1']);
});
