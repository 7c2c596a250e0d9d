import { readFileSync } from 'node:fs';
import { deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import lz4 from 'lz4js';
import { expect, test } from 'vitest';
import { definition } from '../../lib/rocketmq/grpc/protocol.ts';
import { readMessage } from '../../lib/rocketmq/grpc/read-message.ts';
import { inflate } from '../../lib/rocketmq/inflate.ts';
import { BOMBS, LIMIT, skippable, window, zstd } from './frames.ts';

const filled = (size) => Buffer.alloc(size, 'a');
const FORMATS = {
  zlib: (size) => deflateSync(filled(size)),
  gzip: (size) => gzipSync(filled(size)),
  LZ4: (size) => Buffer.from(lz4.compress(filled(size))),
  ZSTD: zstd,
};

test.each(Object.keys(FORMATS))('%s inflates up to 4 MiB, and refuses a byte more or a frame cut short', (format) => {
  const compress = FORMATS[format];
  expect(filled(LIMIT).equals(inflate(compress(LIMIT)))).toBe(true);
  expect(() => inflate(compress(LIMIT + 1))).toThrow('inflates to more than 4194304 bytes');
  const whole = compress(5_000);
  for (let length = 1; length < whole.length; length++) expect(() => inflate(whole.subarray(0, length))).toThrow();
});

/** Written by RocketMQ 5.5.0's own compressors, from the first `size` bytes of these orders. The large ones at level 22. */
const fromJava = (size, format) => readFileSync(new URL(`java-bodies/${size}.${format}`, import.meta.url));
const ORDERS = Array.from({ length: 350 }, (_, i) => `{"orderId":"A${i % 50}","cents":${i % 7}}\n`).join('');

test.each([
  [5_000, 'zlib'],
  [5_000, 'lz4'],
  [5_000, 'zstd'],
  [LIMIT, 'zstd'],
])('%i bytes that Java compressed with %s come back exactly', (size, format) => {
  expect(Buffer.alloc(size, ORDERS).equals(inflate(fromJava(size, format)))).toBe(true);
});

test('a ZSTD stream that is a byte too large is refused, although no header says so', () => {
  expect(() => inflate(fromJava(LIMIT + 1, 'zstd'))).toThrow('inflates to more than');
});

test.each(['lz4', 'zstd'])('every %s frame of a body counts, and other bytes after them are damage', (format) => {
  const frame = fromJava(5_000, format);
  const body = Buffer.alloc(5_000, ORDERS);
  expect(Buffer.from(inflate(Buffer.concat([frame, skippable(3), frame])))).toEqual(Buffer.concat([body, body]));
  expect(() => inflate(Buffer.concat([frame, filled(9)]))).toThrow('other bytes follow');
});

test('a ZSTD window costs nothing, in whichever frame', () => {
  const before = process.memoryUsage().external;
  expect(Buffer.from(inflate(Buffer.concat([zstd(1, window(10)), zstd(2, window(30))])))).toEqual(filled(3));
  expect(process.memoryUsage().external - before).toBeLessThan(4 * LIMIT);
});

test.each(Object.keys(BOMBS))('%s: refused in bounded memory, and the next body is unharmed', (name) => {
  const [make, error] = BOMBS[name];
  const bomb = make();
  expect(bomb.length).toBeLessThanOrEqual(LIMIT);
  const before = process.memoryUsage().external;
  expect(() => inflate(bomb)).toThrow(error);
  expect(process.memoryUsage().external - before).toBeLessThan(4 * LIMIT);
  expect(Buffer.from(inflate(fromJava(5_000, 'zstd')))).toEqual(Buffer.alloc(5_000, ORDERS));
});

test('a damaged frame ends in an error or a bounded body', () => {
  const frames = [
    ...Object.values(FORMATS).map((compress) => compress(5_000)),
    ...['lz4', 'zstd'].map((format) => fromJava(5_000, format)),
  ];
  const damages = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const sizeOf = (frame) => {
    try {
      return inflate(frame).length;
    } catch {
      return 0;
    }
  };
  const bounded = fc.property(fc.constantFrom(...frames), damages, (whole, changes) => {
    const frame = Buffer.from(whole);
    for (const [at, byte] of changes) frame[4 + (at % (frame.length - 4))] = byte;
    return sizeOf(frame) <= LIMIT;
  });
  fc.assert(bounded, { seed: 1, numRuns: 1_000 });
});

test("a body that does not match the broker's digest is marked as damaged", () => {
  const digest = new definition.Digest().setType(definition.DigestType.MD5).setChecksum('0'.repeat(32));
  const wire = new definition.Message()
    .setBody(filled(3))
    .setSystemProperties(new definition.SystemProperties().setBodyDigest(digest));
  expect(readMessage(wire, { site: 'main', topic: 'T', broker: 'a' })).toMatchObject({
    body: filled(3),
    damage: expect.stringContaining('digest'),
  });
});
