import { MAX_BODY_BYTES } from '../core/envelope.ts';

export const TOO_LARGE = `it inflates to more than ${MAX_BODY_BYTES} bytes`;

/**
 * Each block can make a decoder build new tables, however little it holds. ZSTD's highest levels cut 128 KiB into at
 * most 196 blocks, which is 6,272 for a whole body.
 */
const MAX_PARTS = 8_192;
/** The first of 16 magic numbers, in both formats. */
const SKIPPABLE_MAGIC = 0x184d2a50;

/** Steps through LZ4 or ZSTD data: frames that hold blocks. It throws rather than pass the end, or too many parts. */
export interface FrameReader {
  /** A little-endian number of up to 8 bytes. */
  number(bytes: number): number;
  take(bytes: number): Buffer;
  /** A block's header, which counts as a part. */
  blockHeader(bytes: number): number;
  /** Moves past any skippable frames and the next frame's magic number. False at the end. */
  nextFrame(): boolean;
}

export function readFrames(data: Buffer, format: string, magic: number): FrameReader {
  let at = 0;
  let parts = 0;

  function take(bytes: number): Buffer {
    if (at + bytes > data.length) throw new Error(`its ${format} frame is cut short`);
    at += bytes;
    return data.subarray(at - bytes, at);
  }
  const number = (bytes: number): number => take(bytes).reduceRight((sum, byte) => sum * 256 + byte, 0);
  function header(bytes: number): number {
    if (++parts > MAX_PARTS) throw new Error(`it has more than ${MAX_PARTS} ${format} frames and blocks`);
    return number(bytes);
  }

  return {
    number,
    take,
    blockHeader: header,
    nextFrame() {
      while (at < data.length) {
        const found = header(4);
        if (found === magic) return true;
        if ((found & ~0xf) !== SKIPPABLE_MAGIC) throw new Error(`other bytes follow its ${format} frame`);
        take(number(4));
      }
      return false;
    },
  };
}
