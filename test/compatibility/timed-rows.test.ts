import { expect, test } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../../lib/core/duration.ts';
import { encodeMessage } from '../../lib/core/encode-message.ts';
import { inlineBody } from '../../lib/core/envelope.ts';
import { packMessages, unpackMessages } from '../../lib/store/outbox/outbox-row.ts';
import { startOutbox, textOf } from '../outbox/outbox-rig.ts';
import { START } from '../support/harness.ts';

/** The first release's relay takes a row's ID from the stream, the index or a lane, and reads it under this key. */
async function sentByFirstRelease({ items, stores }: Awaited<ReturnType<typeof startOutbox>>) {
  const ids = new Set((await items()).flatMap(({ pk, id, summary }) => [pk.slice(8), id ?? '', summary?.id ?? '']));
  const rows = await Promise.all([...ids].map((id) => stores.table.get({ pk: `outbox##${id}`, sk: 'row' })));
  const packed = await Promise.all(rows.filter(Boolean).map(({ messages }) => stores.bodies.read(messages)));
  return packed.flatMap(unpackMessages).map(textOf);
}

test("the first release's relay finds a transaction's other messages, and never a timed one", async () => {
  const rig = await startOutbox();
  const timed = (body: string) => ({ body, deliverAt: START + DAY_MS });
  await rig.commit([timed('alone')]);
  await rig.commit([timed('one'), { body: 'now', messageGroup: 'a' }, timed('two')]);
  expect(await sentByFirstRelease(rig)).toEqual(['now']);
  await rig.settle();
  expect([await sentByFirstRelease(rig), (await rig.items()).length]).toEqual([[], 3]);
});

test("a timed message in a row of the first release's is held too, and the rest of the row goes on", async () => {
  const rig = await startOutbox();
  const messages = [{ body: 'timed', deliverAt: START + 10 * MINUTE_MS }, { body: 'behind it' }];
  const packed = packMessages(messages.map((message) => encodeMessage({ topic: 'EVENTS', ...message }, START)));
  const row = await rig.commit([{}, {}]);
  await rig.stores.table.write([rig.stores.table.put({ ...row, messages: inlineBody(packed) })]);
  await rig.runFor('599s');
  expect(rig.broker.held).toEqual(['behind it']);
  await rig.runFor('1s');
  expect([rig.broker.held, await rig.items()]).toEqual([['behind it', 'timed'], []]);
});
