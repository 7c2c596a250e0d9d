import { crc32 } from 'node:zlib';

const int = (value: number, bytes = 4) => {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64BE(BigInt(value));
  return buffer.subarray(8 - bytes);
};
const sized = (text: string | Buffer, bytes: number) =>
  Buffer.concat([int(Buffer.byteLength(text), bytes), Buffer.from(text)]);
const withSize = (...parts: Buffer[]) => Buffer.concat([int(4 + Buffer.concat(parts).length), ...parts]);
const pairs = (properties: object) =>
  Object.entries(properties)
    .map((pair) => pair.join('\x01'))
    .join('\x02');

/** An answer as a broker writes it. */
export function answer({ code = 0, id = 1, remark = '', fields = {}, body = Buffer.alloc(0), binary = false } = {}) {
  const map = Buffer.concat(
    Object.entries<string>(fields).flatMap(([name, value]) => [sized(name, 2), sized(value, 4)]),
  );
  const header = binary
    ? Buffer.concat([int(code, 2), int(0, 1), int(407, 2), int(id), int(1), sized(remark, 4), sized(map, 4)])
    : Buffer.from(JSON.stringify({ code, opaque: id, flag: 1, version: 407, remark, extFields: fields }));
  return sized(Buffer.concat([int(Number(binary), 1), sized(header, 3), body]), 4);
}

/** A record of the commit log. */
export function record({ offset = 0, flags = 0, topic = 'T', properties = {}, body = Buffer.from('body') } = {}) {
  const long = topic.length > 127;
  const host = (v6: number) => Buffer.alloc(flags & v6 ? 20 : 8, 7);
  return withSize(
    ...[
      int(long ? 0xdaa320ab : 0xdaa320a7),
      int(crc32(body) & 0x7fffffff),
      int(0),
      int(0),
      int(offset, 8),
      int(255, 8),
    ],
    ...[int(flags), int(1_000, 8), host(16), int(2_000, 8), host(32), int(0), int(0, 8)],
    ...[sized(body, 4), sized(topic, long ? 2 : 1), sized(pairs(properties), 2)],
  );
}

/** One message of a producer's batch. */
export const batched = (body: string, properties = {}) =>
  withSize(int(0), int(0), int(0), sized(body, 4), sized(pairs(properties), 2));
