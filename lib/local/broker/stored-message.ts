import { MAX_BODY_BYTES } from '../../core/envelope.ts';
import type { TopicType } from './layout.ts';
import { StatusError } from './status-error.ts';

export interface NewMessage {
  topic: string;
  tag: string;
  keys: string[];
  properties: Record<string, string>;
  messageId: string;
  messageGroup?: string;
  bornAt: number;
  deliverAt?: number;
  body: Uint8Array;
  /** As a classic producer marks a body that it has compressed. */
  compressed?: boolean;
  /** As a `MessageQueueSelector` picks it. */
  queue?: number;
  /** Deliveries that a dead letter has had. They count for whichever group reads it. */
  spent?: number;
}

export interface StoredMessage extends NewMessage {
  storedAt: number;
  queue: number;
  offset: number;
}

const MAX_DELAY_MS = 24 * 3_600_000;
const MAX_PROPERTIES = 128;
const MAX_PROPERTY_BYTES = 16 * 1024;
const MAX_MESSAGE_GROUP_BYTES = 63;
/** Those of the broker's own properties that a user is likely to pick. */
const RESERVED = ['TAGS', 'KEYS', 'DELAY', 'WAIT', 'UNIQ_KEY', 'RETRY_TOPIC', 'REAL_TOPIC', 'CORRELATION_ID', 'TTL'];

const isUnusable = (text: string): boolean => text.trim() === '' || hasControl(text);
const hasControl = (text: string): boolean => /\p{Cc}/u.test(text);

/** Refuses what the real proxy refuses, so that a send which works here works there. */
export function checkMessage(message: NewMessage, accepts: TopicType, transactional: boolean, now: number): void {
  const { tag, keys, properties, messageGroup, deliverAt, body } = message;
  if (body.length === 0) throw new StatusError('emptyBody', 'message body cannot be empty');
  if (body.length > MAX_BODY_BYTES)
    throw new StatusError('bodyTooLarge', `message body exceeds ${MAX_BODY_BYTES} bytes`);
  if (tag && (isUnusable(tag) || tag.includes('|'))) {
    throw new StatusError('illegalTag', "tag cannot be blank, or contain '|' or a control character");
  }
  if (keys.some((key) => key && isUnusable(key))) {
    throw new StatusError('illegalKey', 'key cannot be blank, or contain a control character');
  }
  if (messageGroup && (isUnusable(messageGroup) || Buffer.byteLength(messageGroup) > MAX_MESSAGE_GROUP_BYTES)) {
    throw new StatusError('illegalMessageGroup', 'message group must be under 64 bytes, without a control character');
  }
  const entries = Object.entries(properties);
  const illegal = entries.find(([name, value]) => RESERVED.includes(name) || hasControl(name + value));
  if (illegal)
    throw new StatusError('illegalProperty', `property is used by system, or has a control character: ${illegal[0]}`);
  if (entries.length > MAX_PROPERTIES || Buffer.byteLength(entries.flat().join('')) > MAX_PROPERTY_BYTES) {
    throw new StatusError(
      'propertiesTooLarge',
      `properties exceed ${MAX_PROPERTIES} entries or ${MAX_PROPERTY_BYTES} bytes`,
    );
  }
  if (deliverAt !== undefined && deliverAt - now > MAX_DELAY_MS) {
    throw new StatusError('illegalDeliveryTime', 'the delay is longer than 24 hours');
  }
  const type = transactional ? 'TRANSACTION' : plainTypeOf(message);
  if (accepts !== 'MIXED' && accepts !== type) {
    throw new StatusError('wrongType', `the topic's type is ${accepts}, but the message's is ${type}`);
  }
}

function plainTypeOf({ messageGroup, deliverAt }: NewMessage): TopicType {
  if (messageGroup) return 'FIFO';
  return deliverAt === undefined ? 'NORMAL' : 'DELAY';
}
