import { createHash } from 'node:crypto';
import type { Timestamp } from 'google-protobuf/google/protobuf/timestamp_pb.js';
import type { BrokerMessage } from '../../core/envelope.ts';
import { restoreBody } from '../inflate.ts';
import { outOfNamespace } from '../namespace.ts';
import { type Definition, definition } from './protocol.ts';

export interface Origin {
  site: string;
  namespace: string;
  topic: string;
  /** The one that was asked. A proxy picks another if that one has left its route. */
  broker: string;
}

/** Five numbers, the broker, and then the queue and offsets. A hosted service may word its handles otherwise. */
const RECEIPT_HANDLE = /^(?:-?\d+ ){5}(\S+)(?: -?\d+){2,}$/;

/** Never throws over a body: one that cannot be restored is passed on as it came, with the reason. */
export function readMessage(message: Definition.Message, { site, namespace, topic, broker }: Origin): BrokerMessage {
  const system = message.getSystemProperties() ?? new definition.SystemProperties();
  const holder = RECEIPT_HANDLE.exec(system.getReceiptHandle() ?? '')?.[1] ?? broker;
  return {
    site,
    topic: outOfNamespace(namespace, system.getDeadLetterQueue()?.getTopic() ?? '') || topic,
    tag: system.getTag() ?? '',
    keys: system.getKeysList().filter(Boolean),
    properties: Object.fromEntries(message.getUserPropertiesMap().getEntryList()),
    messageId: system.getMessageId(),
    messageGroup: system.getMessageGroup() || undefined,
    bornAt: epochMilliseconds(system.getBornTimestamp()) ?? 0,
    storedAt: epochMilliseconds(system.getStoreTimestamp()) ?? 0,
    deliverAt: epochMilliseconds(system.getDeliveryTimestamp()),
    place: { broker: holder, queue: system.getQueueId(), offset: system.getQueueOffset() ?? 0 },
    ...restore(message.getBody_asU8(), system),
  };
}

function restore(bytes: Uint8Array, system: Definition.SystemProperties): Pick<BrokerMessage, 'body' | 'damage'> {
  const digest = system.getBodyDigest();
  if (digest?.getType() === definition.DigestType.MD5) {
    const matches = createHash('md5').update(bytes).digest('hex') === digest.getChecksum().toLowerCase();
    if (!matches) return { body: bytes, damage: "The body does not match the broker's digest of it." };
  }
  return system.getBodyEncoding() === definition.Encoding.GZIP ? restoreBody(bytes) : { body: bytes };
}

function epochMilliseconds(time: Timestamp | undefined): number | undefined {
  return time && time.getSeconds() * 1_000 + Math.floor(time.getNanos() / 1e6);
}
