import type { SQSRecord } from 'aws-lambda';
import { toEnvelope } from '../core/envelope.ts';
import { reportError } from '../core/error-report.ts';
import { opened } from '../core/held.ts';
import { decodeQueueMessage, type Failure, type QueueMessage } from '../core/queue-message.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { HeldStore } from './held/held-store.ts';

/** Text that Splashdown did not write, or that a newer release did, gives nothing: it becomes a ticket here. */
export async function decodeOrTicket(
  record: SQSRecord,
  group: GroupTopology,
  held: HeldStore,
): Promise<QueueMessage | undefined> {
  try {
    return decodeQueueMessage(record.body);
  } catch (error) {
    const at = Number(record.attributes.SentTimestamp);
    const bytes = Buffer.from(record.body);
    const { site = '', topic = '' } = group.subscriptions[0] ?? {};
    const place = { broker: '', queue: 0, offset: 0 };
    const message = { site, topic, tag: '', keys: [], properties: {}, messageId: record.messageId, place, body: bytes };
    const envelope = toEnvelope({ ...message, bornAt: at, storedAt: at }, at);
    const body = await held.storeBody(group.group, envelope.id, bytes);
    const { message: cause } = reportError(error);
    const report = { name: 'ForeignMessage', message: `This SQS message did not come from the bridge. ${cause}` };
    const failure: Failure = { reason: 'unreadable', at, error: report, attempts: [] };
    await held.create(group.group, { ...envelope, body }, (record) => opened(record, failure, record.heldAt));
    return undefined;
  }
}
