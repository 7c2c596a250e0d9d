import type { Envelope } from '../../core/envelope.ts';
import { type ErrorReport, reportError } from '../../core/error-report.ts';
import { PermanentError } from '../../core/errors.ts';
import type { ItemKey } from '../../core/item.ts';
import { markerKey } from '../../core/marker.ts';
import { isOutageError } from '../../core/outage-error.ts';
import { DELIVER_AT_PROPERTY } from '../../core/outgoing-message.ts';
import { mayHaveReferences, parseJson } from '../../core/parse-json.ts';
import { payloadDigest } from '../../core/payload-digest.ts';
import { whyNotWritable } from '../../core/payload-limits.ts';
import { memoryOfSparseKeys } from './body-budget.ts';
import type { Message } from './context.ts';
import type { Consumer, Decoder, Route } from './definition.ts';
import { describeIssues } from './describe-issues.ts';
import type { Invocation } from './invocation.ts';
import { runSchema } from './run-schema.ts';

export type Reading = { payload: unknown; key: string; message: Message } | { unreadable: ErrorReport };

export type Contents =
  | {
      route: Route | undefined;
      payload: unknown;
      key: string;
      message: Message;
      markerKey: ItemKey;
      payloadDigest?: string;
    }
  | { unreadable: ErrorReport };

const HEAVY_BYTES = 32 * 2 ** 20;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** What a message is to this group. It throws only when S3 fails, or a service that the decoder needs. */
export async function readContents(
  { consumer, group, stores }: Invocation,
  envelope: Envelope,
  fetched?: Uint8Array,
): Promise<Contents> {
  const route = routeFor(consumer, envelope);
  const body = fetched ?? (await stores.bodies.read(envelope.body));
  // An unknown tag is retried, since a deploy may be under way. Its attempts are counted under the message's own ID.
  const reading = route
    ? await readPayload(consumer, route, envelope, body)
    : { payload: undefined, key: envelope.id, message: toMessage(envelope, body) };
  if ('unreadable' in reading) return reading;
  const compares = route && route.ifPayloadDiffers !== 'ignore';
  return {
    ...reading,
    route,
    markerKey: markerKey(group.group, envelope.topic, envelope.tag, reading.key),
    // Taken now, since a handler may change its payload.
    payloadDigest: compares ? payloadDigest(reading.payload, envelope.bodyDigest) : undefined,
  };
}

/** A route for the tag wins over one for `'*'`. Between two of those, the one that names the topic wins. */
export function routeFor({ routes }: Consumer, { topic, tag }: Pick<Envelope, 'topic' | 'tag'>): Route | undefined {
  const forTag = (wanted: string): Route | undefined =>
    routes.find((route) => route.tag === wanted && route.topic === topic) ??
    routes.find((route) => route.tag === wanted && route.topic === undefined);
  return forTag(tag) ?? forTag('*');
}

/** Decodes a body, checks it against the route's schema, and finds its key. Only an outage error is thrown. */
export async function readPayload(
  consumer: Consumer,
  route: Route,
  envelope: Envelope,
  body: Uint8Array,
): Promise<Reading> {
  if (envelope.damage) return unreadable('DamagedBody', envelope.damage);
  const message = toMessage(envelope, body);
  const { decode = 'json' } = consumer.options;
  let failing = { name: 'UndecodableBody', what: `The body is not ${decode === 'json' ? 'JSON' : 'decodable'}` };
  try {
    const { decoded, mayShare } = await decodeBody(decode, message);
    failing = { name: 'InvalidPayload', what: 'The schema threw' };
    const checked = await runSchema(route.schema, decoded, { mayShare, heavy: memoryOfSparseKeys(body) > HEAVY_BYTES });
    if ('stopped' in checked) return unreadable('InvalidPayload', checked.stopped);
    if (checked.issues) return unreadable('InvalidPayload', describeIssues(checked.issues, decoded, body));
    const problem = whyNotWritable(checked.value);
    if (problem) return unreadable('InvalidPayload', problem);
    failing = { name: 'MissingKey', what: 'The message has no key' };
    return { payload: checked.value, key: keyText(route.key(checked.value, message)), message };
  } catch (error) {
    if (!(error instanceof PermanentError) && isOutageError(error)) throw error;
    return unreadable(failing.name, `${failing.what}: ${reportError(error).message}`);
  }
}

/** `mayShare` says whether one object can occur in several places. */
async function decodeBody(decode: Decoder, message: Message): Promise<{ decoded: unknown; mayShare: boolean }> {
  if (typeof decode === 'function') return { decoded: await decode(message.body, message), mayShare: true };
  if (decode === 'bytes') return { decoded: message.body, mayShare: false };
  const text = utf8.decode(message.body);
  if (decode === 'text') return { decoded: text, mayShare: false };
  return { decoded: parseJson(text), mayShare: mayHaveReferences(text) };
}

function toMessage(envelope: Envelope, body: Uint8Array): Message {
  const { messageId, topic, tag, keys, messageGroup, bornAt, site } = envelope;
  const { [DELIVER_AT_PROPERTY]: carried, ...properties } = envelope.properties;
  const deliverAt = envelope.deliverAt ?? (Number(carried) || undefined);
  return { id: messageId, topic, tag, keys, properties, messageGroup, bornAt, deliverAt, site, body };
}

function keyText(key: unknown): string {
  if ((typeof key === 'string' && key !== '') || typeof key === 'bigint' || Number.isSafeInteger(key))
    return String(key);
  const found = typeof key === 'object' && key !== null ? 'an object' : key === '' ? 'empty text' : String(key);
  throw new Error(`key() returned ${found}, but a key is text or a whole number that JavaScript holds exactly.`);
}

function unreadable(name: string, text: string): Reading {
  return { unreadable: { name, message: reportError(text).message } };
}
