import type { BrokerMessage } from '../../core/envelope.ts';
import { RESERVED_PROPERTIES } from '../../core/reserved-names.ts';
import { restoreBody } from '../inflate.ts';
import { isGroupTopic, outOfNamespace } from '../namespace.ts';
import type { StoredRecord } from './records.ts';

export interface Origin {
  site: string;
  namespace: string;
  topic: string;
  broker: string;
  queue: number;
}

/** Gives what a gRPC proxy would make of the record. A body that cannot be restored is passed on, with the reason. */
export function readMessage(record: StoredRecord, { site, namespace, topic, broker, queue }: Origin): BrokerMessage {
  const { properties: all, body } = record;
  const firstTopic = isGroupTopic(topic) ? (all.get('RETRY_TOPIC') ?? all.get('DLQ_ORIGIN_TOPIC')) : undefined;
  const own: [string, string][] = [];
  for (const property of all) if (!RESERVED_PROPERTIES.has(property[0])) own.push(property);
  const message: BrokerMessage = {
    site,
    topic: firstTopic ? outOfNamespace(namespace, firstTopic) : topic,
    tag: all.get('TAGS') ?? '',
    keys: all.get('KEYS')?.split(' ').filter(Boolean) ?? [],
    properties: Object.fromEntries(own),
    messageId: all.get('UNIQ_KEY') ?? all.get('ORIGIN_MESSAGE_ID') ?? record.offsetId ?? '',
    messageGroup: all.get('__SHARDINGKEY') || undefined,
    bornAt: record.bornAt,
    storedAt: record.storedAt,
    deliverAt: deliveryTime(all),
    place: { broker, queue, offset: record.offset },
    body,
  };
  if (!record.matchesChecksum) return { ...message, damage: "The body does not match the broker's checksum of it." };
  return record.compressed ? { ...message, ...restoreBody(body) } : message;
}

function deliveryTime(properties: Map<string, string>): number | undefined {
  const text = properties.get('TIMER_DELIVER_MS');
  // 4.x stores whatever a producer wrote there.
  return text && /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}
