import type { SQSRecord } from 'aws-lambda';
import { toEnvelope } from '../core/envelope.ts';
import { reportError } from '../core/error-report.ts';
import { decodeQueueMessage, type QueueMessage } from '../core/queue-message.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { BodyStore } from './body-store.ts';
import { heldBodyKey } from './held/held-store.ts';

/** Text that Splashdown did not write, or that a newer release did, becomes a dead letter whose body is that text. */
export async function readRecord(record: SQSRecord, group: GroupTopology, bodies: BodyStore): Promise<QueueMessage> {
  try {
    return decodeQueueMessage(record.body);
  } catch (error) {
    const at = Number(record.attributes.SentTimestamp);
    const bytes = Buffer.from(record.body);
    const { site = '', topic = '' } = group.subscriptions[0] ?? {};
    const place = { broker: '', queue: 0, offset: 0 };
    const message = { site, topic, tag: '', keys: [], properties: {}, messageId: record.messageId, place, body: bytes };
    const envelope = toEnvelope({ ...message, bornAt: at, storedAt: at }, at);
    const body = await bodies.store(bytes, heldBodyKey(group.group, envelope.id, envelope.bodyDigest));
    const { message: cause } = reportError(error);
    const report = { name: 'ForeignMessage', message: `This SQS message did not come from the bridge. ${cause}` };
    return {
      kind: 'dead-letter',
      envelope: { ...envelope, body },
      failure: { reason: 'unreadable', at, error: report, attempts: [] },
    };
  }
}
