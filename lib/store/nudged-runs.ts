import { SECOND_MS } from '../core/duration.ts';
import { expiryAfter, type Item, type ItemKey, stamp } from '../core/item.ts';
import { SQS_RETENTION_MS } from '../core/sqs-retention.ts';
import type { StateTable } from './state-table.ts';

/** A held message that a nudge ran, whose ID is the sort key. Its record may be closed when the nudge comes back. */
interface NudgedRun extends Item {
  marker: ItemKey;
}

interface NudgeRef {
  group: string;
  sqsMessageId: string;
}

const partitionOf = ({ group, sqsMessageId }: NudgeRef): string => `${group}#nudged#${sqsMessageId}`;

export async function noteNudgedRun(
  table: StateTable,
  nudge: NudgeRef,
  id: string,
  marker: ItemKey,
  now: number,
): Promise<void> {
  const expiresAt = expiryAfter(now, SQS_RETENTION_MS / SECOND_MS);
  await table.write([table.put(stamp<NudgedRun>({ pk: partitionOf(nudge), sk: id, marker, expiresAt }))]);
}

export async function* nudgedRuns(table: StateTable, nudge: NudgeRef): AsyncGenerator<{ id: string; marker: ItemKey }> {
  const query = { KeyConditionExpression: 'pk = :pk', values: { ':pk': partitionOf(nudge) }, ConsistentRead: true };
  for await (const { sk, marker } of table.queryAll<NudgedRun>(query)) yield { id: sk, marker };
}
