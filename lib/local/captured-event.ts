import * as z from 'zod';
import type { Envelope } from '../core/envelope.ts';
import { reportError } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import { decodeQueueMessage, type QueueMessage } from '../core/queue-message.ts';
import { validate } from '../topology/validation.ts';
import { type GivenMessage, toGivenMessage } from './input-message.ts';

/** Takes a sentence about a part of the input that is left out. */
type Warn = (text: string) => void;

const recordSchema = z.object({
  attributes: z.object({ MessageGroupId: z.string().nullish() }).nullish(),
  messageAttributes: z.record(z.string(), z.object({ stringValue: z.string().nullish() })).nullish(),
});

/** Also finds one that a log has cut short, which must not pass for a plain body. */
const QUEUE_MESSAGE_START = /^\{"v":\d+,"kind":"(message|dead-letter|nudge)","(envelope|held|givenBack)"/;

/**
 * The messages in one value of the input. That is a message, or what was captured from SQS: a Lambda event, a log line
 * that holds one, one of its records, or a record's body.
 */
export function messagesIn(origin: string, value: unknown, warn: Warn): GivenMessage[] {
  if (isQueueMessage(value)) return fromQueueMessage(origin, JSON.stringify(value), warn);
  const { eventSource, receiptHandle, body, bodyBase64 } = Object(value);
  if (eventSource ?? receiptHandle) return fromRecord(origin, value, warn);
  const records = (body ?? bodyBase64 ?? undefined) === undefined ? recordsIn(value) : undefined;
  if (!records) return [toGivenMessage(origin, value)];
  if (records.length === 0) warn(`${origin}: the event has no records.`);
  return records.flatMap((record, at) => fromRecord(`${origin}, record ${at + 1}`, record, warn));
}

/** Loggers put the event under `event`, and Lambda's JSON format puts what was logged under `message`. */
function recordsIn(value: unknown, depth = 0): unknown[] | undefined {
  const holder = typeof value === 'string' ? parsed(value) : value;
  if (typeof holder !== 'object' || holder === null || depth > 3) return undefined;
  const { Records, event, message } = holder as Record<string, unknown>;
  return Array.isArray(Records) ? Records : (recordsIn(event, depth + 1) ?? recordsIn(message, depth + 1));
}

function fromRecord(origin: string, record: unknown, warn: Warn): GivenMessage[] {
  const { EventSource, eventSource = EventSource ?? 'aws:sqs', body } = Object(record);
  if (eventSource !== 'aws:sqs') {
    throw new InputError(`${origin} is from ${eventSource}, but only SQS events can be run. Capture a consumer's.`);
  }
  if (body === undefined || body === null) {
    throw new InputError(`${origin} has no "body". Capture the event with a logger that leaves the bodies in.`);
  }
  // Middleware may have parsed the body before the event was logged.
  if (isQueueMessage(body)) return fromQueueMessage(origin, JSON.stringify(body), warn);
  if (typeof body === 'string' && (QUEUE_MESSAGE_START.test(body) || isQueueMessage(parsed(body))))
    return fromQueueMessage(origin, body, warn);

  const { attributes, messageAttributes } = validate(origin, recordSchema, record);
  const properties = Object.entries(messageAttributes ?? {}).flatMap(([name, { stringValue }]) => {
    if (typeof stringValue === 'string') return [[name, stringValue]];
    warn(`${origin}: the attribute "${name}" is left out, since a RocketMQ property must be text.`);
    return [];
  });
  const messageGroup = attributes?.MessageGroupId;
  return [toGivenMessage(origin, { body, properties: Object.fromEntries(properties), messageGroup })];
}

function isQueueMessage(value: unknown): boolean {
  const { v, kind, envelope, held } = Object(value);
  return typeof v === 'number' && typeof kind === 'string' && (envelope ?? held) !== undefined;
}

function fromQueueMessage(origin: string, text: string, warn: Warn): GivenMessage[] {
  let message: QueueMessage;
  try {
    message = decodeQueueMessage(text);
  } catch (error) {
    const cause = reportError(error).message.replace(/\.$/, '');
    throw new InputError(`${origin}: the body cannot be read: ${cause}. Capture it whole, as SQS gave it.`);
  }
  if (message.kind !== 'nudge') return [fromEnvelope(origin, message.envelope)];
  warn(
    `${origin} is left out: it is a nudge, which only names the held message ${message.held}. "splashdown dlq export" gives the messages of tickets.`,
  );
  return [];
}

function fromEnvelope(origin: string, envelope: Envelope): GivenMessage {
  const { site, topic, tag, keys, properties, messageId, messageGroup, orderKey, bornAt, deliverAt, damage } = envelope;
  const stored = envelope.body;
  if ('s3' in stored) {
    throw new InputError(
      `${origin}: the body of message ${messageId} is not in the event, but in the stage's bucket under ${stored.s3}. Download it and give it as a message of its own, or remove the record.`,
    );
  }
  const body = 'text' in stored ? Buffer.from(stored.text) : Buffer.from(stored.base64, 'base64');
  const sent = { topic, tag, keys, properties, messageGroup, deliverAt, body };
  return { ...sent, origin, site, messageId, orderKey, bornAt, damage };
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
