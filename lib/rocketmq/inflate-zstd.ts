import { ZSTDDecoder } from 'zstddec';
import { MAX_BODY_BYTES } from '../core/envelope.ts';
import { type FrameReader, readFrames, TOO_LARGE } from './frame-reader.ts';

export const ZSTD_MAGIC = 0xfd2fb528;

const BLOCK = { raw: 0, repeatedByte: 1 };

// The reference decoder, as WebAssembly, since Node 20 has none.
const decoder = new ZSTDDecoder();
await decoder.init();

/** Decodes in one pass into a buffer of fixed size. That needs no window, so a header's wish for one costs nothing. */
export function inflateZstd(bytes: Buffer): Uint8Array {
  const reader = readFrames(bytes, 'ZSTD', ZSTD_MAGIC);
  let leastSize = 0;
  while (reader.nextFrame()) leastSize += leastSizeOfFrame(reader);
  if (leastSize > MAX_BODY_BYTES) throw new Error(TOO_LARGE);

  const body = decoder.decode(bytes, MAX_BODY_BYTES);
  // The decoder answers every failure with no bytes, and RocketMQ has no empty body.
  if (body.length === 0) throw new Error(`its ZSTD blocks are damaged, or ${TOO_LARGE}`);
  return body;
}

/** Going by the headers alone, which do not say what a compressed block holds. RFC 8878, 3.1.1, has the layout. */
function leastSizeOfFrame(reader: FrameReader): number {
  const flags = reader.number(1);
  const windowBytes = flags & 0x20 ? 0 : 1;
  const dictionaryBytes = (1 << (flags & 3)) >> 1;
  const sizeBytes = flags >> 6 === 0 ? 1 - windowBytes : 1 << (flags >> 6);
  reader.take(windowBytes + dictionaryBytes);
  const declared = reader.number(sizeBytes);

  let plain = 0;
  for (let last = false; !last; ) {
    const header = reader.blockHeader(3);
    const [type, size] = [(header >> 1) & 3, header >> 3];
    reader.take(type === BLOCK.repeatedByte ? 1 : size);
    if (type === BLOCK.raw || type === BLOCK.repeatedByte) plain += size;
    last = (header & 1) === 1;
  }
  reader.take(flags & 0x04 ? 4 : 0);
  return Math.max(declared, plain);
}
