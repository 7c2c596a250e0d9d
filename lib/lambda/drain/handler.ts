import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { createEmitter } from '../../aws/emf.ts';
import type { Platform } from '../../aws/platform.ts';
import { createStores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Topology } from '../../topology/topology.ts';
import { drainMessage } from './drain-message.ts';

/** Empties every group's DLQ into tickets. */
export function createDrainHandler(
  topology: Topology,
  platform: Platform,
): (event: SQSEvent) => Promise<SQSBatchResponse> {
  const stores = createStores(platform);
  const emit = createEmitter(platform, topology.prefix);
  const groups = new Map(topology.groups.map((group) => [group.deadLetterQueue.name, group]));

  function groupOf({ eventSourceARN }: SQSRecord): GroupTopology {
    const group = groups.get(eventSourceARN.split(':').at(-1) ?? '');
    if (!group) throw new Error(`${eventSourceARN} is not the DLQ of any group.`);
    return group;
  }

  return async ({ Records }) => {
    const failed: SQSRecord[] = [];
    // One at a time, since neighbours often share a gate, and a FIFO queue's must stay in order.
    for (const record of Records) {
      const { MessageGroupId } = record.attributes;
      try {
        if (MessageGroupId && failed.some(({ attributes }) => attributes.MessageGroupId === MessageGroupId))
          failed.push(record);
        else await drainMessage(stores, groupOf(record), record, emit);
      } catch (error) {
        stores.log.error('A dead letter stays in its DLQ for now', { queue: record.eventSourceARN, error });
        failed.push(record);
      }
    }
    return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };
}
