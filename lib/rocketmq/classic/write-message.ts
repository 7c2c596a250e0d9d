import { randomUUID } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { digest } from '../../core/digest.ts';
import { MAX_BODY_BYTES } from '../../core/envelope.ts';
import type { MessageToSend } from '../../core/outgoing-message.ts';
import { RESERVED_PROPERTIES } from '../../core/reserved-names.ts';
import { BrokerError } from '../broker-error.ts';
import { REQUEST } from './codes.ts';
import type { Request } from './frames.ts';

export interface WrittenMessage {
  messageId: string;
  requestFor(queue: number): Request;
}

const [COMPRESSED, HALF] = [1, 4];
/** 4.8 counts the properties and the record's own fields towards its 4 MiB. */
const COMPRESS_FROM_BYTES = MAX_BODY_BYTES - 64 * 1024;
/** Their length is stored in a signed short, and the broker adds some of its own. */
const MAX_PROPERTY_BYTES = 31 * 1024;

/**
 * `topic` has its namespace. It also names the producer group, as a gRPC proxy has it, so check-backs go to Splashdown's
 * senders of the topic and to no classic Java producer.
 */
export function writeMessage(message: MessageToSend, topic: string, half: boolean): WrittenMessage {
  const messageId = idOf(message.identity ?? randomUUID());
  const pairs = propertiesOf(message, { UNIQ_KEY: messageId, ...(half && { TRAN_MSG: 'true', PGROUP: topic }) });
  const properties = pairs.map(([name, value]) => `${name}\x01${value}\x02`).join('');
  const fault = faultOf(message, pairs, properties);
  if (fault) throw new BrokerError('refused', `This message cannot go to the topic ${topic}: ${fault}.`);

  const deflated = message.body.length > COMPRESS_FROM_BYTES ? deflateSync(message.body) : message.body;
  const body = deflated.length < message.body.length ? deflated : message.body;
  const flags = (body === message.body ? 0 : COMPRESSED) | (half ? HALF : 0);
  return {
    messageId,
    requestFor: (queue) => ({
      code: REQUEST.send,
      // `c` is the model for a topic that the broker lacks. With the usual TBW102, it would create a deleted topic again.
      fields: { a: topic, b: topic, c: topic, d: 1, e: queue, f: flags, g: Date.now(), h: 0, i: properties, j: 0 },
      body,
    }),
  };
}

/** Java's tools read bytes 10 to 13 as the time within the month from which to search for the message. */
function idOf(identity: string): string {
  const hex = digest(identity).toUpperCase();
  return `${hex.slice(0, 20)}00000000${hex.slice(28)}`;
}

function propertiesOf(message: MessageToSend, system: Record<string, string>): [string, string][] {
  const { tag, key = [], properties, messageGroup, deliverAt } = message;
  const all = {
    ...properties,
    ...system,
    TAGS: tag,
    KEYS: [key].flat().join(' '),
    ...(messageGroup && { __SHARDINGKEY: messageGroup }),
    TIMER_DELIVER_MS: deliverAt?.toString(),
    // Marks it as having left the timer, so that a 5.x broker takes it even with its timer off.
    TIMER_OUT_MS: deliverAt?.toString(),
    // The answer waits for the disk and the slave, where the broker is set up so.
    WAIT: 'true',
  };
  return Object.entries(all).filter((pair): pair is [string, string] => Boolean(pair[1]));
}

function faultOf(message: MessageToSend, pairs: [string, string][], properties: string): string | undefined {
  const { length } = message.body;
  if (length === 0 || length > MAX_BODY_BYTES)
    return `its body has ${length} bytes, but RocketMQ takes 1 byte to 4 MiB`;
  const reserved = Object.keys(message.properties ?? {}).find((name) => RESERVED_PROPERTIES.has(name));
  if (reserved) return `the property ${reserved} is the broker's own`;
  const [split] = pairs.find((pair) => pair.some((text) => text.includes('\x01') || text.includes('\x02'))) ?? [];
  if (split !== undefined) return `${JSON.stringify(split)} holds U+0001 or U+0002, which separate properties`;
  return Buffer.byteLength(properties) > MAX_PROPERTY_BYTES ? 'its properties, tag and keys pass 31 KiB' : undefined;
}
