import lz4 from 'lz4js';
import { MAX_BODY_BYTES } from '../core/envelope.ts';
import { type FrameReader, readFrames, TOO_LARGE } from './frame-reader.ts';

export const LZ4_MAGIC = 0x184d2204;

const FLAG = { dictionary: 0x01, contentChecksum: 0x04, contentSize: 0x08, blockChecksum: 0x10 };
const SHORTEST_MATCH = 4;
const DAMAGED = 'one of its LZ4 blocks is damaged';

interface Block {
  bytes: Buffer;
  compressed: boolean;
}

/** Measures every block before it decodes one, since the library copies whatever a block asks for, unchecked. */
export function inflateLz4(bytes: Buffer): Uint8Array {
  const reader = readFrames(bytes, 'LZ4', LZ4_MAGIC);
  const placed: (Block & { start: number })[] = [];
  let size = 0;
  while (reader.nextFrame()) {
    const frameStart = size;
    for (const block of blocksOfFrame(reader)) {
      placed.push({ ...block, start: size });
      size += block.compressed ? measure(block.bytes, size - frameStart) : block.bytes.length;
      if (size > MAX_BODY_BYTES) throw new Error(TOO_LARGE);
    }
  }

  const body = new Uint8Array(size);
  for (const { bytes: block, compressed, start } of placed) {
    if (compressed) lz4.decompressBlock(block, body, 0, block.length, start);
    else body.set(block, start);
  }
  return body;
}

function* blocksOfFrame(reader: FrameReader): Generator<Block> {
  const flags = reader.number(1);
  const skipIf = (flag: number, bytes: number): Buffer => reader.take(flags & flag ? bytes : 0);
  skipIf(FLAG.contentSize, 8);
  skipIf(FLAG.dictionary, 4);
  // The two bytes that every header has: the largest block's size, and a checksum.
  reader.take(2);
  for (let header = reader.blockHeader(4); header !== 0; header = reader.blockHeader(4)) {
    yield { bytes: reader.take(header & 0x7fffffff), compressed: header >>> 31 === 0 };
    skipIf(FLAG.blockChecksum, 4);
  }
  skipIf(FLAG.contentChecksum, 4);
}

/**
 * What a block inflates to, after `before` bytes of its frame. A block takes turns between literal bytes and a match,
 * which repeats earlier ones, and ends with literals.
 */
function measure(block: Buffer, before: number): number {
  let at = 0;
  let size = 0;
  function nextByte(): number {
    const byte = block[at++];
    if (byte === undefined) throw new Error(DAMAGED);
    return byte;
  }
  function lengthFrom(nibble: number): number {
    let length = nibble;
    for (let more = nibble === 15; more; ) {
      const byte = nextByte();
      length += byte;
      more = byte === 255;
    }
    return length;
  }

  for (;;) {
    const token = nextByte();
    const literals = lengthFrom(token >> 4);
    at += literals;
    size += literals;
    if (at === block.length) return size;
    const distance = nextByte() + 256 * nextByte();
    if (distance === 0 || distance > before + size) throw new Error(DAMAGED);
    size += SHORTEST_MATCH + lengthFrom(token & 15);
    if (size > MAX_BODY_BYTES) throw new Error(TOO_LARGE);
  }
}
