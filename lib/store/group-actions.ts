import { randomUUID } from 'node:crypto';
import { clip } from '../core/error-report.ts';
import type { HistoryEntry } from '../core/held.ts';
import { expiryAfter, type Item, stamp } from '../core/item.ts';
import { sortable } from './held/held-item.ts';
import type { StateTable } from './state-table.ts';

/** What an operator did to a group: a pause, a resume or a cleared gate. */
interface ActionItem extends Item {
  entry: HistoryEntry;
}

const HISTORY_RETENTION = 365 * 86_400;

const historyPartition = (group: string): string => `${group}#actions`;

export async function recordAction(table: StateTable, group: string, entry: HistoryEntry): Promise<void> {
  const { at, note } = entry;
  const item = stamp<ActionItem>({
    pk: historyPartition(group),
    sk: `${sortable(at)}#${randomUUID()}`,
    entry: { ...entry, note: note ? clip(note, 500) : undefined },
    expiresAt: expiryAfter(at, HISTORY_RETENTION),
  });
  await table.write([table.put(item)]);
}

/** Newest first. */
export async function latestActions(table: StateTable, group: string): Promise<HistoryEntry[]> {
  const { items } = await table.query<ActionItem>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': historyPartition(group) },
    ScanIndexForward: false,
    ConsistentRead: true,
    Limit: 50,
  });
  return items.map(({ entry }) => entry);
}
