import { consumer } from 'splashdown';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { readMessages } from '../../lib/cli/json-input.ts';
import { toEnvelope } from '../../lib/core/envelope.ts';
import { encodeQueueMessage } from '../../lib/core/queue-message.ts';
import { temporaryFolder } from '../support/cli.ts';
import { invokeInProject as invoke } from '../support/test-project.ts';

const BODY = '{"id":9007199254740993}';
const envelope = toEnvelope(
  {
    site: 'production',
    topic: 'ORDERS',
    tag: 'PAID',
    keys: ['K'],
    properties: { region: 'east' },
    messageId: 'M1',
    bornAt: 1_700_000_000_000,
    storedAt: 1_700_000_000_000,
    place: { broker: 'a', queue: 1, offset: 7 },
    body: Buffer.from(BODY),
  },
  1_700_000_000_000,
);
const queued = (changes = {}) => encodeQueueMessage({ kind: 'message', envelope: { ...envelope, ...changes } });
const record = (body, more = {}) => ({ messageId: 's', receiptHandle: 'r', eventSource: 'aws:sqs', body, ...more });
const event = { Records: [record(queued())] };
const nudge = record(encodeQueueMessage({ kind: 'nudge', held: 'H1' }));

const logging = (options = {}) =>
  consumer({ group: 'trial', topic: 'ORDERS', ...options }).on('PAID', z.object({ id: z.string() }), {
    key: ({ id }) => id,
    handle: (_, { log, message: { body, ...seen } }) => log.info('Seen', { seen }),
  });
const seenIn = ({ logs }) => logs.flatMap(({ seen }) => seen ?? []);
const read = async (text) => readMessages(`${await temporaryFolder({ 'event.json': text })}/event.json`);

test('an event that middleware captured gives the handler the same messages again', async () => {
  const captured = [];
  const middleware = { invocation: [{ before: (request) => void captured.push(JSON.stringify(request.event)) }] };
  const sent = { body: BODY, keys: ['K'], properties: { region: 'east' }, orderKey: 'u1' };
  const first = await invoke(logging({ middleware, ordered: true }), { messages: [{ ...sent, at: '5m' }] });
  const second = await invoke(logging({ ordered: true }), { messages: JSON.parse(captured[0]) });

  expect(second.messages).toMatchObject([{ key: '9007199254740993', outcome: 'handled' }]);
  expect(seenIn(second)).toMatchObject([{ keys: ['K'], messageGroup: 'u1' }]);
  expect(seenIn(second)).toEqual(seenIn(first));
});

const PREFIX = '2025-03-01T08:00:00.123Z\t0b9c6f3e-1111-4222-8333-444455556666\tINFO\t';

test.each([
  ['pretty-printed', JSON.stringify(event, null, 2)],
  ["in a logger's line", JSON.stringify({ level: 'INFO', message: 'Lambda invocation event', event })],
  ["in Lambda's JSON format", JSON.stringify({ level: 'INFO', message: JSON.stringify({ event }) })],
  ["in Lambda's text format", `${PREFIX}EVENT: ${JSON.stringify(event, null, 2).replaceAll('\n', '\r')}\n`],
  ['as its records', JSON.stringify(event.Records)],
  ['with parsed bodies', JSON.stringify({ Records: [record(JSON.parse(queued()))] })],
  ['as a body alone', queued()],
])('an event is read %s', async (_, text) => {
  expect(await read(text)).toMatchObject([{ tag: 'PAID', messageId: 'M1', keys: ['K'], body: Buffer.from(BODY) }]);
});

test('a nudge is left out with a warning, and a damaged body is as unreadable as it was', async () => {
  const run = await invoke(logging(), { messages: { Records: [nudge, record(queued({ damage: 'Not zlib' }))] } });

  expect(run.tickets).toMatchObject([{ reason: 'unreadable', error: 'Not zlib' }]);
  expect(run.logs[0]).toEqual({ level: 'WARN', message: expect.stringMatching(/record 1 is left out: .*nudge.*H1/) });
});

test("another queue's bodies are payloads, with their attributes and message group", async () => {
  const foreign = record(BODY, {
    attributes: { MessageGroupId: 'u1' },
    messageAttributes: { region: { dataType: 'String', stringValue: 'east' } },
  });
  const run = await invoke(logging(), { messages: { Records: [foreign] } });

  expect(run.messages).toMatchObject([{ tag: 'PAID', key: '9007199254740993', outcome: 'handled' }]);
  expect(seenIn(run)).toMatchObject([{ messageGroup: 'u1', properties: { region: 'east' } }]);
});

test.each([
  [record(queued({ body: { s3: 'queued/abc' } })), /record 1: the body of message M1 .* bucket under queued\/abc/],
  [record(queued().slice(0, 80)), /record 1: the body cannot be read: .* Capture it whole/],
  [record(queued().replace('"v":1', '"v":2')), /its "v" is 2/],
  [record(undefined), /record 1 has no "body"/],
  [{ EventSource: 'aws:sns' }, /record 1 is from aws:sns/],
  [nudge, /holds no message that can be run/],
])('what cannot be run is refused: %#', async (unusable, message) => {
  await expect(read(JSON.stringify({ Records: [unusable] }))).rejects.toThrow(message);
});
