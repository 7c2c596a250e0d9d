import { createHash } from 'node:crypto';
import type { Duration } from 'google-protobuf/google/protobuf/duration_pb.js';
import timestamps from 'google-protobuf/google/protobuf/timestamp_pb.js';
import { MAX_BODY_BYTES } from '../../core/envelope.ts';
import { type Definition, definition } from '../../rocketmq/grpc/protocol.ts';
import type { GroupLayout, TopicType } from './layout.ts';
import type { Lease } from './queue-cursor.ts';
import { CODES, StatusError } from './status-error.ts';
import type { NewMessage } from './stored-message.ts';

const { Code, DigestType, Encoding, MessageType } = definition;

export const BROKER_NAME = 'embedded';

export function statusOf(error?: unknown): Definition.Status {
  if (error === undefined) return new definition.Status().setCode(Code.OK);
  const code = error instanceof StatusError ? error.code : CODES.internal;
  return new definition.Status().setCode(code).setMessage((error as Error).message);
}

export function milliseconds(duration: Duration | undefined): number {
  return duration ? duration.getSeconds() * 1_000 + Math.floor(duration.getNanos() / 1e6) : 0;
}

export function fromWire(message: Definition.Message, topic: string): NewMessage {
  const system = message.getSystemProperties() ?? new definition.SystemProperties();
  return {
    topic,
    tag: system.getTag() ?? '',
    keys: system.getKeysList(),
    properties: Object.fromEntries(message.getUserPropertiesMap().getEntryList()),
    messageId: system.getMessageId(),
    messageGroup: system.getMessageGroup() || undefined,
    bornAt: system.getBornTimestamp()?.toDate().getTime() ?? 0,
    deliverAt: system.getDeliveryTimestamp()?.toDate().getTime(),
    body: message.getBody_asU8(),
    compressed: system.getBodyEncoding() === Encoding.GZIP,
  };
}

export function toWire(message: NewMessage, lease?: Lease): Definition.Message {
  const checksum = createHash('md5').update(message.body).digest('hex').toUpperCase();
  const system = new definition.SystemProperties()
    .setKeysList(message.keys)
    .setMessageId(message.messageId)
    .setBornTimestamp(timestamp(message.bornAt))
    .setBodyDigest(new definition.Digest().setType(DigestType.MD5).setChecksum(checksum))
    .setBodyEncoding(message.compressed ? Encoding.GZIP : Encoding.IDENTITY);
  if (message.tag) system.setTag(message.tag);
  if (message.messageGroup) system.setMessageGroup(message.messageGroup);
  if (message.deliverAt !== undefined) system.setDeliveryTimestamp(timestamp(message.deliverAt));
  if (lease) {
    system
      .setStoreTimestamp(timestamp(lease.message.storedAt))
      .setQueueId(lease.message.queue)
      .setQueueOffset(lease.message.offset)
      .setDeliveryAttempt(lease.attempt)
      .setReceiptHandle(lease.handle);
  }
  const wire = new definition.Message()
    .setTopic(new definition.Resource().setName(message.topic))
    .setSystemProperties(system)
    .setBody(message.body);
  for (const [name, value] of Object.entries(message.properties)) wire.getUserPropertiesMap().set(name, value);
  return wire;
}

export function routeOf(
  topic: Definition.Resource | undefined,
  { type, queues }: { type: TopicType; queues: unknown[] },
  endpoints: Definition.Endpoints | undefined,
): Definition.MessageQueue[] {
  const types = type === 'MIXED' ? (['NORMAL', 'FIFO', 'DELAY', 'TRANSACTION'] as const) : [type];
  return queues.map((_, id) =>
    new definition.MessageQueue()
      .setTopic(topic)
      .setId(id)
      .setPermission(definition.Permission.READ_WRITE)
      .setBroker(new definition.Broker().setName(BROKER_NAME).setEndpoints(endpoints))
      .setAcceptMessageTypesList(types.map((name) => MessageType[name])),
  );
}

/** The client's own settings, with what the broker adds. A producer has no group. */
export function answerSettings(settings: Definition.Settings, group?: Required<GroupLayout>): Definition.Settings {
  settings.getPublishing()?.setMaxBodySize(MAX_BODY_BYTES);
  settings.getSubscription()?.setFifo(group?.ordered ?? false);
  const backoff = new definition.RetryPolicy()
    .setMaxAttempts(group ? group.retries + 1 : 3)
    .setExponentialBackoff(new definition.ExponentialBackoff().setMultiplier(1));
  return settings.setBackoffPolicy(backoff);
}

function timestamp(time: number): timestamps.Timestamp {
  return timestamps.Timestamp.fromDate(new Date(time));
}
