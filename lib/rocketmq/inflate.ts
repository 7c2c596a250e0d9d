import { unzipSync } from 'node:zlib';
import { type BrokerMessage, MAX_BODY_BYTES } from '../core/envelope.ts';
import { TOO_LARGE } from './frame-reader.ts';
import { inflateLz4, LZ4_MAGIC } from './inflate-lz4.ts';
import { inflateZstd, ZSTD_MAGIC } from './inflate-zstd.ts';

/**
 * Restores a body that a Java producer compressed. The proxy labels zlib, LZ4 and ZSTD alike as GZIP, so only the
 * bytes can tell. Throws for one that is damaged, or larger than a body may be. No input makes it write more than that.
 */
export function inflate(bytes: Buffer): Uint8Array {
  const magic = bytes.length >= 4 ? bytes.readUInt32LE() : 0;
  if (magic === LZ4_MAGIC) return inflateLz4(bytes);
  if (magic === ZSTD_MAGIC) return inflateZstd(bytes);
  try {
    return unzipSync(bytes, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? new Error(TOO_LARGE) : error;
  }
}

/** Never throws: a body that cannot be restored is passed on as it came, with the reason. */
export function restoreBody(bytes: Uint8Array): Pick<BrokerMessage, 'body' | 'damage'> {
  try {
    return { body: inflate(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)) };
  } catch (error) {
    return { body: bytes, damage: `The body is compressed, and cannot be restored: ${(error as Error).message}.` };
  }
}
