import * as z from 'zod';
import { MAX_BODY_BYTES } from '../core/envelope.ts';
import { InputError } from '../core/errors.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { validate } from '../topology/validation.ts';

/** A message for a local run. */
export interface InputMessage {
  /** The default is the consumer's first. */
  topic?: string;
  tag: string;
  body: Uint8Array;
  keys?: string[];
  properties?: Record<string, string>;
  orderKey?: string;
}

/** Other fields are ignored, so that an export of tickets can be run as it is. */
const messageSchema = z.object({
  topic: z.string().nullish(),
  tag: z.string().nullish(),
  body: z
    .union([z.string(), z.instanceof(Uint8Array)], 'a body is the text as a producer sent it, so JSON goes in a string')
    .nullish(),
  bodyBase64: z.base64().nullish(),
  keys: z.array(z.string()).nullish(),
  properties: z.record(z.string(), z.string()).nullish(),
  orderKey: z.string().nullish(),
});

const SHAPE = 'A message is { "tag", "body", "keys"?, "properties"?, "orderKey"? }';

/** `place` names the value in errors. `tagOf` gives the tag of a message that has none. */
export function toInputMessage(place: string, value: unknown, tagOf: () => string): InputMessage {
  const { body: text, bodyBase64: base64 } = Object(value);
  if ((text ?? base64 ?? undefined) === undefined) {
    throw new InputError(`${place}: there is no "body". ${SHAPE}. Plain payloads go in --file or --data.`);
  }
  const { topic, tag, body, bodyBase64, keys, properties, orderKey } = validate(place, messageSchema, value);
  return {
    topic: topic ?? undefined,
    tag: tag ?? tagOf(),
    body: withinLimit(place, bodyBase64 ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body ?? '')),
    keys: keys ?? undefined,
    properties: properties ?? undefined,
    orderKey: orderKey || undefined,
  };
}

/** The body that carries a payload. For a consumer that does not decode JSON, a JSON string is the text itself. */
export function payloadBody(
  place: string,
  json: string,
  { decode = 'json' }: Partial<Consumer['options']>,
): Uint8Array {
  return withinLimit(place, Buffer.from(decode !== 'json' && json.startsWith('"') ? JSON.parse(json) : json));
}

/** The tag that was named, or else that of the consumer's only route. */
export function chooseTag({ options, routes }: Consumer, named?: string): string {
  const tags = routes.map(({ tag }) => tag);
  if (named !== undefined) return named;
  if (tags.length > 1) {
    throw new InputError(`${options.group} has several routes. Name the messages' tag with --tag: ${tags.join(', ')}.`);
  }
  return tags.find((tag) => tag !== '*') ?? '';
}

function withinLimit(place: string, body: Uint8Array): Uint8Array {
  if (body.length <= MAX_BODY_BYTES) return body;
  throw new InputError(`${place}: the body has ${body.length} bytes, but RocketMQ takes at most 4 MiB. Send less.`);
}
