import { createHmac } from 'node:crypto';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer, parseJson } from '../../lib/index.ts';
import { points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

function recording(options, schema, key = (_, message) => message.id) {
  const seen = [];
  const group = consumer({ group: 'raw', topic: 'T', ...options }).on('*', schema, {
    key,
    handle: (payload, context) => seen.push({ payload, key: context.key, message: context.message }),
  });
  return { seen, group };
}

test.each([
  ['not JSON', '{"orderId": ', /The body is not JSON/],
  ['not UTF-8', Buffer.from([0x22, 0xff, 0xfe, 0x22]), /The body is not JSON/],
  ['against its schema', '{"orderId":"A9","cents":"ten"}', /fails its schema: cents: /],
  ['without a key', '{"orderId":""}', /key\(\) returned empty text/],
  ['nested without end', '['.repeat(100_000), /The body is not JSON/],
  [
    'nested too deeply',
    '['.repeat(1_001) + ']'.repeat(1_001),
    /The body is not JSON: It is nested more than 1000 levels/,
  ],
  [
    'too exact for its schema',
    '{"orderId":"A9","cents":1790123456789012345}',
    /cents is the number 1790123456789012345,/,
  ],
  ['referring to nothing', '{"orderId":"A9","to":{"$ref":"$.from"}}', /reference "\$\.from" leads to nothing/],
])('a body that is %s is dead-lettered at once with its bytes, and its neighbours go on', async (_, body, reason) => {
  const shop = await startHarness([points()]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.send('PAID', body);
  await shop.send('PAID', { orderId: 'A2' });
  await shop.settle();
  const [{ failure, envelope }, ...more] = await shop.tickets();
  expect(failure).toMatchObject({
    reason: 'unreadable',
    attempts: [],
    error: { message: expect.stringMatching(reason) },
  });
  expect(Buffer.from(await shop.stores.bodies.read(envelope.body))).toEqual(Buffer.from(body));
  expect([more, await totalPoints(shop)]).toEqual([[], 20]);
});

test('any text is a key, and only the same text is the same key', async () => {
  const long = 'x'.repeat(10_000);
  const keys = ['a', 'A', 'a ', 'a#b', '订单', '😀', '\0', '\ud800', '\ud801', '__proto__', `${long}1`, `${long}2`];
  const shop = await startHarness([points()]);
  for (const orderId of [...keys, ...keys]) await shop.send('PAID', { orderId });
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(10 * keys.length);
});

test('64-bit IDs that would round to one number stay two keys', async () => {
  const { seen, group } = recording({}, z.object({ id: z.string(), price: z.number() }), ({ id }) => id);
  const shop = await startHarness([group]);
  await shop.send('', '{"id":1790000000000000001,"price":1.5}');
  await shop.send('', '{"id":1790000000000000002,"price":1e3}');
  await shop.runUntilIdle();
  expect(seen.map(({ payload }) => payload).sort((a, b) => a.price - b.price)).toEqual([
    { id: '1790000000000000001', price: 1.5 },
    { id: '1790000000000000002', price: 1_000 },
  ]);
});

test('a fastjson body reaches the handler with every digit, its numeric keys and what it refers to', async () => {
  const { seen, group } = recording({}, z.looseObject({}));
  const shop = await startHarness([group]);
  await shop.send(
    '',
    '{"amount":99999999999999.99,"billTo":{"city":"Ningbo"},"bySku":{501:2},"shipTo":{"$ref":"$.billTo"}}',
  );
  await shop.runUntilIdle();
  expect(seen.map(({ payload }) => payload)).toEqual([
    { amount: '99999999999999.99', billTo: { city: 'Ningbo' }, bySku: { 501: 2 }, shipTo: { city: 'Ningbo' } },
  ]);
});

test('a decoder can keep every number as it was written', async () => {
  const decode = (body) => parseJson(new TextDecoder().decode(body), { numbers: 'text' });
  const { seen, group } = recording({ decode }, z.object({ price: z.string() }));
  const shop = await startHarness([group]);
  await shop.send('', '{"price":19.90}');
  await shop.runUntilIdle();
  expect(seen[0].payload).toEqual({ price: '19.90' });
});

test.each([0, 300_000])(
  'a signature over a body with %i spaces can be checked against message.body',
  async (spaces) => {
    const sign = (bytes) => createHmac('sha256', 'secret').update(bytes).digest('hex');
    const { seen, group } = recording({}, z.unknown(), (_, message) => sign(message.body));
    const shop = await startHarness([group]);
    const body = `\ufeff{"price": 19.90${' '.repeat(spaces)}}`;
    await shop.send('', body);
    await shop.runUntilIdle();
    expect([seen[0].key, sign(seen[0].message.body)]).toEqual([sign(body), sign(body)]);
  },
);

test('JSON reads as JSON.parse reads it: a byte order mark aside, the last of two like names wins', async () => {
  const { seen, group } = recording({}, z.unknown());
  const shop = await startHarness([group]);
  await shop.send('', '\ufeff{"a":1,"a":2}');
  await shop.runUntilIdle();
  expect(seen[0].payload.a).toBe(2);
});

test.each([1, 200_000, 4 * 1024 * 1024])('the handler gets the same %i bytes', async (size) => {
  const { seen, group } = recording({ decode: 'bytes' }, z.instanceof(Uint8Array));
  const shop = await startHarness([group]);
  const body = Buffer.alloc(size, Buffer.from([0xff, 0, 7]));
  await shop.send('', body);
  await shop.runUntilIdle();
  expect(body.equals(seen[0].payload)).toBe(true);
});

test('text and custom decoders, and the message beside the payload', async () => {
  const text = recording({ decode: 'text' }, z.string());
  const custom = recording(
    { group: 'csv', decode: (body) => Buffer.from(body).toString().split(',') },
    z.array(z.string()),
  );
  const shop = await startHarness([text.group, custom.group]);
  await shop.send('NOTE', 'a,\uffff', { keys: ['k1'], properties: { region: '华东' }, messageId: 'M1' });
  await shop.runUntilIdle();
  expect(custom.seen[0].payload).toEqual(['a', '\uffff']);
  expect(text.seen).toMatchObject([
    { payload: 'a,\uffff', message: { id: 'M1', tag: 'NOTE', keys: ['k1'], properties: { region: '华东' } } },
  ]);
});

test('text that somebody else put in the queue becomes a ticket', async () => {
  const shop = await startHarness([points()]);
  const QueueUrl = shop.stage.platform.resources.queueUrlPrefix + shop.topology.groups[0].queue.name;
  await new SQSClient(shop.stage.platform.aws).send(new SendMessageCommand({ QueueUrl, MessageBody: 'hello' }));
  await shop.runUntilIdle();
  expect(await shop.tickets()).toMatchObject([
    { envelope: { body: { text: 'hello' } }, failure: { error: { name: 'ForeignMessage' } } },
  ]);
});

test.each(['constructor', 'toJSON'])('a message with a property named %s can become a ticket', async (name) => {
  const shop = await startHarness([points()]);
  await shop.send('PAID', 'not JSON', { properties: { [name]: 'Acme' } });
  await shop.settle();
  expect((await shop.tickets()).map(({ envelope }) => Object.entries(envelope.properties))).toEqual([[[name, 'Acme']]]);
});
