// u32 length of the rest | u8 header format | u24 header length | header | body
import { createHmac } from 'node:crypto';
import * as z from 'zod/mini';
import type { BrokerSecrets } from '../connection.ts';
import { VERSION } from './codes.ts';

/** The broker's own limit. */
export const MAX_FRAME_BYTES = 16 * 1024 * 1024;
/** The longest that a broker writes holds a message's properties, of at most 32 KiB. */
const MAX_HEADER_BYTES = 256 * 1024;
const PREFIX_BYTES = 8;
const [JSON_HEADER, BINARY_HEADER] = [0, 1];
const [RESPONSE, ONE_WAY] = [1, 2];
const NO_BODY = Buffer.alloc(0);

export interface Request {
  code: number;
  fields?: Record<string, string | number | boolean | undefined>;
  body?: Uint8Array;
}

/** An answer, or a request that the broker makes. */
export interface Frame {
  code: number;
  /** Pairs an answer with its request. */
  id: number;
  isAnswer: boolean;
  /** The ordinal of the sender's release. */
  version: number;
  remark: string;
  fields: Record<string, string | undefined>;
  body: Buffer;
}

export interface Framing {
  id: number;
  oneWay?: boolean;
  credentials?: BrokerSecrets['credentials'];
}

export function writeFrame({ code, fields = {}, body = NO_BODY }: Request, framing: Framing): Buffer {
  const extFields: Record<string, string> = {};
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) extFields[name] = String(value);
  if (framing.credentials) {
    extFields.AccessKey = framing.credentials.accessKey;
    const values = Object.keys(extFields)
      .sort()
      .map((name) => extFields[name]);
    const hmac = createHmac('sha1', framing.credentials.accessSecret);
    extFields.Signature = hmac.update(values.join('')).update(body).digest('base64');
  }
  const flag = framing.oneWay ? ONE_WAY : 0;
  const header = JSON.stringify({
    code,
    language: 'OTHER',
    version: VERSION['4.9.7'],
    opaque: framing.id,
    flag,
    extFields,
  });
  const headerBytes = Buffer.byteLength(header);
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + headerBytes + body.length);
  frame.writeUInt32BE(frame.length - 4, 0);
  frame.writeUInt32BE(headerBytes, 4);
  frame.write(header, PREFIX_BYTES);
  frame.set(body, PREFIX_BYTES + headerBytes);
  return frame;
}

/** The bytes are not the protocol's. Its message says how, and fits after "sent". */
export class DamagedData extends Error {}

/**
 * Gives a function that takes a connection's bytes as they arrive, and hands over each whole frame. That function
 * throws `DamagedData`, after which it must not be called again. It never holds more than one frame.
 */
export function readFrames(onFrame: (frame: Frame) => void): (chunk: Buffer) => void {
  let target = Buffer.allocUnsafe(PREFIX_BYTES);
  let filled = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(target, filled, at);
      at += copied;
      filled += copied;
      if (filled < target.length) return;
      if (target.length === PREFIX_BYTES) {
        const prefix = target;
        target = Buffer.allocUnsafe(frameBytes(prefix));
        prefix.copy(target);
      } else {
        const whole = target;
        target = Buffer.allocUnsafe(PREFIX_BYTES);
        filled = 0;
        onFrame(readFrame(whole));
      }
    }
  };
}

function frameBytes(prefix: Buffer): number {
  const [length, format, headerBytes] = [prefix.readUInt32BE(0), prefix.readUInt8(4), prefix.readUIntBE(5, 3)];
  const fits = headerBytes > 0 && headerBytes <= Math.min(MAX_HEADER_BYTES, length - 4);
  if (format > BINARY_HEADER || !fits) throw new DamagedData('bytes that do not start a frame');
  if (length > MAX_FRAME_BYTES) throw new DamagedData(`a frame of ${length} bytes, where 16 MiB is the most`);
  return 4 + length;
}

const headerSchema = z.object({
  code: z.int(),
  opaque: z.int(),
  flag: z.int(),
  version: z.optional(z.int()),
  remark: z.nullish(z.string()),
  extFields: z.nullish(z.record(z.string(), z.string())),
});
type Header = z.infer<typeof headerSchema>;

function readFrame(frame: Buffer): Frame {
  const bodyStart = PREFIX_BYTES + frame.readUIntBE(5, 3);
  const bytes = frame.subarray(PREFIX_BYTES, bodyStart);
  let header: Header;
  try {
    header = frame[4] === JSON_HEADER ? headerSchema.parse(JSON.parse(bytes.toString())) : readBinaryHeader(bytes);
  } catch (cause) {
    throw new DamagedData('a frame whose header is damaged', { cause });
  }
  return {
    code: header.code,
    id: header.opaque,
    isAnswer: (header.flag & RESPONSE) !== 0,
    version: header.version ?? 0,
    remark: header.remark ?? '',
    fields: header.extFields ?? {},
    body: frame.subarray(bodyStart),
  };
}

/** A broker with `rocketmq.serialize.type=ROCKETMQ` may answer in this format, whatever the client speaks. */
function readBinaryHeader(bytes: Buffer): Header {
  let at = 13;
  function text(lengthBytes: 2 | 4): string {
    const start = at + lengthBytes;
    at = start + bytes.readUIntBE(at, lengthBytes);
    if (at > bytes.length) throw new RangeError('A text runs past the header.');
    return bytes.toString('utf8', start, at);
  }
  const remark = text(4);
  const fields: [string, string][] = [];
  for (at += 4; at < bytes.length; ) fields.push([text(2), text(4)]);
  return {
    code: bytes.readInt16BE(0),
    version: bytes.readInt16BE(3),
    opaque: bytes.readInt32BE(5),
    flag: bytes.readInt32BE(9),
    remark,
    extFields: Object.fromEntries(fields),
  };
}
