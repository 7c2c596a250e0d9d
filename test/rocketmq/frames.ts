import { deflateSync, gzipSync } from 'node:zlib';

export const LIMIT = 4 * 1024 * 1024;
const ZSTD_BLOCK = 128 * 1024;

const bytes = (...parts: (number[] | Buffer)[]): Buffer => Buffer.concat(parts.map((part) => Buffer.from(part)));
const repeat = (part: Buffer, times: number): Buffer => Buffer.alloc(part.length * times, part);

function littleEndian(value: number, length: number): Buffer {
  const field = Buffer.alloc(length);
  field.writeUIntLE(value, 0, length);
  return field;
}

/** A header that gives no content size, as a stream's does. */
export const window = (log: number): number[] => [0, (log - 10) << 3];
export const skippable = (length: number): Buffer =>
  bytes(littleEndian(0x184d2a53, 4), littleEndian(length, 4), Buffer.alloc(length));

const zstdBlock = (type: number, size: number, content: number[]): Buffer =>
  bytes(littleEndian((size << 3) | (type << 1), 3), content);
const run = (size: number): Buffer => zstdBlock(1, size, [0x61]);
const zstdFrame = (header: number[], ...blocks: Buffer[]): Buffer =>
  bytes([0x28, 0xb5, 0x2f, 0xfd], header, ...blocks, [1, 0, 0]);

/** A ZSTD frame of `size` times "a". */
export const zstd = (size: number, header = window(21)): Buffer =>
  zstdFrame(header, repeat(run(ZSTD_BLOCK), Math.floor(size / ZSTD_BLOCK)), run(size % ZSTD_BLOCK));

/** A compressed block of 32,000 matches of 65,539 bytes, which no header owns up to. */
function longMatches(): Buffer {
  const content = [0, 0x80 + (32_000 >> 8), 0, 0x54, 0, 0, 52, ...Buffer.alloc(64_000), 1];
  return zstdBlock(2, content.length, content);
}

const lz4Frame = (block: Buffer, times = 1): Buffer =>
  bytes(
    [4, 0x22, 0x4d, 0x18, 0x60, 0x70, 0x73],
    repeat(bytes(littleEndian(block.length, 4), block), times),
    [0, 0, 0, 0],
  );
/** An "a", a match that repeats it 255 times for each of `more`, and a last "a". */
const lz4Match = (more: number): Buffer => bytes([0x1f, 0x61, 1, 0], Buffer.alloc(more, 255), [0, 0x10, 0x61]);

/** Bodies that the broker takes, and that would cost a trusting decoder gigabytes or minutes. With the error of each. */
export const BOMBS: Record<string, [make: () => Buffer, error: string]> = {
  'zlib of 64 MiB': [() => deflateSync(Buffer.alloc(16 * LIMIT), { level: 1 }), 'inflates to more'],
  'many gzip members': [() => repeat(gzipSync(Buffer.alloc(LIMIT)), 900), 'inflates to more'],
  'an LZ4 match of a gigabyte': [() => lz4Frame(lz4Match(4_000_000)), 'inflates to more'],
  'many LZ4 blocks': [() => lz4Frame(lz4Match(10_000), 400), 'inflates to more'],
  'many LZ4 frames': [() => repeat(lz4Frame(lz4Match(10_000)), 400), 'inflates to more'],
  'tiny LZ4 blocks': [() => lz4Frame(bytes([0]), 800_000), 'frames and blocks'],
  'an LZ4 match before its frame': [() => lz4Frame(bytes([0x10, 0x61, 2, 0, 0])), 'damaged'],
  'LZ4 literals past their block': [() => lz4Frame(bytes([0xf0], Buffer.alloc(10_000, 255), [0])), 'damaged'],
  'a ZSTD content size of 2 GB': [() => zstd(10, [0xa0, 0xff, 0xff, 0xff, 0x70]), 'inflates to more'],
  'a content size in a second ZSTD frame': [() => bytes(zstd(1), zstd(1, [0xa0, 0, 0, 0, 0x40])), 'inflates to more'],
  'a ZSTD window of 2 TB': [() => bytes(zstd(1), zstd(1, window(41))), 'damaged'],
  'long ZSTD runs': [() => zstd(200 * LIMIT), 'inflates to more'],
  'long ZSTD matches': [() => zstdFrame(window(21), run(8), repeat(longMatches(), 60)), 'inflates to more'],
  'many ZSTD frames': [() => repeat(zstd(LIMIT), 100), 'inflates to more'],
  'tiny ZSTD blocks': [() => zstdFrame(window(22), repeat(run(1), 1_000_000)), 'frames and blocks'],
  'tiny ZSTD frames': [() => repeat(zstd(1, window(27)), 300_000), 'frames and blocks'],
  'skippable frames': [() => bytes(zstd(1), repeat(skippable(0), 500_000)), 'frames and blocks'],
};
