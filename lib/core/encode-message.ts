import { inspect } from 'node:util';
import { bytesOf, whyNotUnicode } from './convert-value.ts';
import { DAY_MS } from './duration.ts';
import { MAX_BODY_BYTES } from './envelope.ts';
import { clip } from './error-report.ts';
import { InputError } from './errors.ts';
import { toJsonBody } from './json-format.ts';
import type { EncodedMessage, OutgoingMessage } from './outgoing-message.ts';
import { isSystemTopic, RESERVED_PROPERTIES } from './reserved-names.ts';

const FIELDS = ['topic', 'tag', 'key', 'body', 'properties', 'messageGroup', 'deliverAt'];
const LIMITS = { properties: 128, propertyBytes: 16 * 1024, messageGroupBytes: 63, delayDays: 366 };

/** A copy of the message with its body as bytes. Throws an InputError for what a broker would refuse by default. */
export function encodeMessage(message: OutgoingMessage, now: number): EncodedMessage {
  const stray = Object.keys(message).find((field) => !FIELDS.includes(field));
  if (stray) throw new InputError(`A message has no field ${shown(stray)}. Use ${FIELDS.join(', ')}.`);
  const { topic, tag, key = [], properties, messageGroup, deliverAt } = message;
  const encoded = {
    topic,
    tag: tag === '' ? undefined : tag,
    key: [key].flat(),
    properties: copyProperties(properties),
    messageGroup,
    deliverAt,
    body: encodeBody(message.body),
  };
  checkNames(encoded);
  checkProperties(encoded);
  checkDelivery(encoded, now);
  return encoded;
}

function encodeBody(body: unknown): Uint8Array {
  const given = bytesOf(body);
  const bytes = given ? Buffer.from(given) : Buffer.from(bodyText(body));
  if (bytes.length === 0) throw new InputError('The body is empty, but RocketMQ needs at least one byte. Send {}.');
  if (bytes.length <= MAX_BODY_BYTES) return bytes;
  throw new InputError(`The body has ${bytes.length} bytes, but RocketMQ takes 4 MiB. Send a reference to it instead.`);
}

function bodyText(body: unknown = ''): string {
  if (typeof body !== 'string') return toJsonBody(body, 'body');
  checkUnicode('The body', body);
  return body;
}

/** Spreading a Map would give no properties, and spreading text one for each letter. */
function copyProperties(properties: OutgoingMessage['properties']): Record<string, string> {
  if (Object.prototype.toString.call(properties ?? {}) === '[object Object]') return { ...properties };
  throw new InputError(`properties is ${shown(properties)}, but it must be an object. Use Object.fromEntries().`);
}

function checkNames({ topic, tag, key }: EncodedMessage): void {
  if (typeof topic !== 'string' || !/^[\w%|-]{1,127}$/.test(topic)) {
    throw new InputError(`topic is ${shown(topic)}, but RocketMQ allows 1 to 127 letters, digits and %|_-.`);
  }
  if (isSystemTopic(topic)) throw new InputError(`topic is "${topic}", which is the broker's own. Use another.`);
  if (tag !== undefined) checkName('tag', tag);
  if (tag?.includes('|')) throw new InputError(`tag is ${shown(tag)}, but "|" separates tags in a filter. Remove it.`);
  for (const one of key) checkName('key', one);
}

function checkProperties({ properties, tag = '', key, messageGroup = '' }: EncodedMessage): void {
  const entries = Object.entries(properties);
  if (entries.length > LIMITS.properties) {
    throw new InputError(`There are ${entries.length} properties, but RocketMQ takes 128. Move some to the body.`);
  }
  for (const [name, value] of entries) {
    checkName('The name of a property', name);
    checkText(`The property ${shown(name)}`, value);
    if (RESERVED_PROPERTIES.has(name)) throw new InputError(`The property "${name}" is the broker's own. Rename it.`);
  }
  const bytes = Buffer.byteLength([...entries.flat(), tag, ...key, messageGroup].join(''));
  if (bytes > LIMITS.propertyBytes) {
    throw new InputError(
      `The properties, tag and keys have ${bytes} bytes, but RocketMQ takes 16 KiB. Move some to the body.`,
    );
  }
}

function checkDelivery({ messageGroup, deliverAt }: EncodedMessage, now: number): void {
  if (messageGroup !== undefined) {
    checkName('messageGroup', messageGroup);
    if (Buffer.byteLength(messageGroup) > LIMITS.messageGroupBytes) {
      throw new InputError(`messageGroup is ${shown(messageGroup)}, but RocketMQ takes 63 bytes. Use a hash of it.`);
    }
  }
  if (deliverAt === undefined) return;
  if (messageGroup !== undefined) {
    throw new InputError(
      'A message has both messageGroup and deliverAt, but a timed message keeps no order. Drop one.',
    );
  }
  // Epoch seconds would pass for a time in 1970, and the message would be delivered at once.
  if (!Number.isSafeInteger(deliverAt) || deliverAt < now / 100) {
    throw new InputError(
      `deliverAt is ${shown(deliverAt)}, but it must be a whole number of epoch milliseconds, and not seconds or a delay. For 15 minutes from now, write now() + 15 * 60_000.`,
    );
  }
  if (deliverAt > now + LIMITS.delayDays * DAY_MS) {
    throw new InputError('deliverAt is more than a year away, which is the longest that the outbox holds a message.');
  }
}

function checkName(what: string, value: string): void {
  checkText(what, value);
  if (value.trim() === '') throw new InputError(`${what} is blank. Give it a value, or leave it out.`);
}

function checkText(what: string, value: string): void {
  if (typeof value !== 'string') throw new InputError(`${what} is ${shown(value)}, but it must be a string.`);
  if (/\p{Cc}/u.test(value)) {
    throw new InputError(`${what} is ${shown(value)}, but RocketMQ refuses control characters. Encode or remove them.`);
  }
  checkUnicode(what, value);
}

function checkUnicode(what: string, text: string): void {
  const problem = whyNotUnicode(text);
  if (problem) throw new InputError(`${what} ${problem}`);
}

function shown(value: unknown): string {
  return typeof value === 'string' ? JSON.stringify(clip(value, 80)) : clip(inspect(value), 80);
}
