import { deflateSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DamagedData, MAX_FRAME_BYTES, readFrames } from '../../../lib/rocketmq/classic/frames.ts';
import { readMessage } from '../../../lib/rocketmq/classic/read-message.ts';
import { readRecords } from '../../../lib/rocketmq/classic/records.ts';
import { answer, batched, record } from './wire.ts';

const SEEDED = { seed: 1, numRuns: 3_000 };
const ORIGIN = { site: 'main', namespace: 'shop', topic: 'T', broker: 'a', queue: 3 };

const messagesIn = (bytes, origin = {}) =>
  [...readRecords(bytes)].map((one) => readMessage(one, { ...ORIGIN, ...origin }));
function framesIn(...chunks: Buffer[]) {
  const frames = [];
  chunks.forEach(readFrames((frame) => frames.push(frame)));
  return frames;
}

/** The bytes with a few of them overwritten, and perhaps cut short. */
const damaged = (bytes: Buffer) =>
  fc
    .tuple(
      fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255))), {
        maxLength: 4,
      }),
      fc.option(fc.nat(bytes.length), { freq: 2 }),
    )
    .map(([changes, end]) => {
      const copy = Buffer.from(bytes);
      for (const [at, byte] of changes) copy[at] = byte;
      return copy.subarray(0, end ?? undefined);
    });

function outcomeOf(read: () => unknown) {
  try {
    read();
    return 'read';
  } catch (error) {
    if (error instanceof DamagedData) return 'refused';
    throw error;
  }
}

const SENT = [false, true, false].map((binary, id) => ({
  id,
  binary,
  code: 19,
  remark: '没有',
  fields: { offset: `${id}` },
  body: Buffer.alloc(id * 50, 1),
}));
const STREAM = Buffer.concat(SENT.map(answer));

test('frames of both header formats are the same however their bytes arrive', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(STREAM.length)), (cuts) => {
      const ends = [...cuts.sort((a, b) => a - b), STREAM.length];
      const frames = framesIn(...ends.map((end, at) => STREAM.subarray(ends[at - 1] ?? 0, end)));
      expect(frames).toEqual(SENT.map(({ binary: _, ...sent }) => ({ ...sent, isAnswer: true, version: 407 })));
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test('damaged frames are read or refused, and nothing else is thrown', () => {
  const outcomes = fc.sample(damaged(STREAM), SEEDED).map((bytes) => outcomeOf(() => framesIn(bytes)));
  expect(new Set(outcomes)).toEqual(new Set(['read', 'refused']));
});

test('an oversized frame is refused by its first eight bytes', () => {
  const prefix = Buffer.from(answer().subarray(0, 8));
  prefix.writeUInt32BE(MAX_FRAME_BYTES + 1);
  expect(() => framesIn(prefix)).toThrow('a frame of 16777217 bytes, where 16 MiB is the most');
  expect(() => framesIn(Buffer.from('HTTP/1.1'))).toThrow('do not start a frame');
});

test('damaged records are refused, and a damaged body never passes for a whole one', () => {
  const body = Buffer.from('{"orderId":"A"}');
  const log = Buffer.concat([
    record({ body, properties: { TAGS: 'PAID' } }),
    record({ flags: 1 | 16 | 32, body: deflateSync(body), topic: 'T'.repeat(200) }),
    record({ flags: 64 | 128, body: Buffer.concat([batched(`${body}`), batched(`${body}`)]) }),
  ]);
  const outcomes = fc.sample(damaged(log), SEEDED).map((bytes) =>
    outcomeOf(() => {
      for (const one of readRecords(bytes)) {
        const stored = one.matchesChecksum ? one.body : log;
        expect(log.includes(stored)).toBe(true);
        expect(readMessage(one, ORIGIN).damage !== undefined || one.matchesChecksum).toBe(true);
      }
    }),
  );
  expect(new Set(outcomes)).toEqual(new Set(['read', 'refused']));
});

test.each([
  ['IPv4 hosts', {}],
  ['an IPv6 producer', { flags: 16 }],
  ['IPv6 hosts', { flags: 16 | 32 }],
  ['a long topic', { topic: 'T'.repeat(200) }],
  ['a body whose compression is mislabelled', { flags: 1 | (1 << 8), body: deflateSync('body') }],
])('a record with %s gives the same message', (_, shape) => {
  const properties = { TAGS: 'PAID', KEYS: 'A  B', UNIQ_KEY: 'ID', WAIT: 'true', ['__proto__']: 'x', 地区: '华东' };
  expect(messagesIn(record({ offset: 2 ** 33, properties, ...shape }))).toEqual([
    {
      site: 'main',
      topic: 'T',
      tag: 'PAID',
      keys: ['A', 'B'],
      properties: { ['__proto__']: 'x', 地区: '华东' },
      messageId: 'ID',
      bornAt: 1_000,
      storedAt: 2_000,
      place: { broker: 'a', queue: 3, offset: 2 ** 33 },
      body: Buffer.from('body'),
    },
  ]);
});

test("a batch queue's record gives each of its messages", () => {
  const body = Buffer.concat([batched('one', { TAGS: 'A' }), batched('two', { TAGS: 'B' })]);
  const messages = messagesIn(record({ offset: 5, flags: 64 | 128, body }));
  expect(messages.map(({ tag, body, place }) => `${place.offset} ${tag} ${body}`)).toEqual(['5 A one', '6 B two']);
});

test('only on %RETRY% and %DLQ% does RETRY_TOPIC name the topic', () => {
  const bytes = record({ properties: { RETRY_TOPIC: 'shop%REFUNDS' } });
  const topics = ['T', '%RETRY%g', '%DLQ%g'].map((topic) => messagesIn(bytes, { topic })[0].topic);
  expect(topics).toEqual(['T', 'REFUNDS', 'REFUNDS']);
});
