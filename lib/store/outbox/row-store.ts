import { stamp } from '../../core/item.ts';
import type { EncodedMessage } from '../../core/outgoing-message.ts';
import type { Page, StateTable } from '../state-table.ts';
import type { Write } from '../writer.ts';
import {
  type LaneEntry,
  laneKey,
  type OutboxRow,
  rowKey,
  type Shelf,
  shelfPartition,
  summaryOf,
} from './outbox-row.ts';

export type IndexedRow = Pick<OutboxRow, 'dueAt' | 'summary'>;

/** The relay's side of the outbox. */
export interface RowStore {
  get(id: string): Promise<OutboxRow | undefined>;
  /** The row as changed, or undefined if another relay wrote to it first. */
  change(row: OutboxRow, changes: Partial<OutboxRow>): Promise<OutboxRow | undefined>;
  /** The writes that keep a row for the messages that are `left`, and take it out of the other messages' lanes. */
  keeping(row: OutboxRow, left: EncodedMessage[], changes: Partial<OutboxRow>): Write[];
  /** The first entry of each of these lanes that has one. */
  heads(lanes: string[]): Promise<LaneEntry[]>;
  /** Those of its lanes' first entries that stand before the row. */
  ahead(row: OutboxRow): Promise<LaneEntry[]>;
  /** For an entry whose row is gone. */
  dropEntry(entry: LaneEntry): Promise<void>;
  /** A shard's rows that are due, oldest first. */
  due(shelf: Shelf, shard: number, now: number, limit: number, after?: object): Promise<Page<IndexedRow>>;
  /** A shard's rows that are not due now, but will be by then. */
  upcoming(shard: number, now: number, until: number): Promise<IndexedRow[]>;
}

export function createRowStore(table: StateTable): RowStore {
  const firstOf = (lane: string): Promise<Page<LaneEntry>> =>
    table.query({
      KeyConditionExpression: 'pk = :pk',
      values: { ':pk': laneKey(lane, '').pk },
      ConsistentRead: true,
      Limit: 1,
    });
  const heads: RowStore['heads'] = async (lanes) =>
    (await Promise.all(lanes.map(firstOf))).flatMap(({ items }) => items);

  return {
    get: (id) => table.get<OutboxRow>(rowKey(id)),

    async change(row, changes) {
      const changed = stamp<OutboxRow>({ ...row, ...changes });
      return (await table.write([table.swap(row, changed)])).size === 0 ? changed : undefined;
    },

    keeping(row, left, changes) {
      const summary = summaryOf(row.id, row.summary.site, left);
      summary.lanes = summary.lanes.filter((lane) => row.summary.lanes.includes(lane));
      const finished = row.summary.lanes.filter((lane) => !summary.lanes.includes(lane));
      return [
        table.swap(row, stamp<OutboxRow>({ ...row, summary, ...changes })),
        ...finished.map((lane) => table.delete(laneKey(lane, row.place))),
      ];
    },

    heads,

    ahead: async (row) => (await heads(row.summary.lanes)).filter(({ sk }) => sk < row.place),

    async dropEntry(entry) {
      await table.write([table.delete(entry)]);
    },

    due: (shelf, shard, now, limit, after) =>
      table.query({
        IndexName: 'byDue',
        KeyConditionExpression: 'duePk = :pk AND dueAt <= :now',
        values: { ':pk': shelfPartition(shelf, shard), ':now': now },
        Limit: limit,
        after,
      }),

    async upcoming(shard, now, until) {
      const entries = table.queryAll<IndexedRow>({
        IndexName: 'byDue',
        KeyConditionExpression: 'duePk = :pk AND dueAt BETWEEN :from AND :until',
        values: { ':pk': shelfPartition('unsent', shard), ':from': now + 1, ':until': until },
      });
      const found: IndexedRow[] = [];
      for await (const entry of entries) found.push(entry);
      return found;
    },
  };
}
