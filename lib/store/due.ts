import { digest } from '../core/digest.ts';
import type { StoredBody } from '../core/envelope.ts';
import { type Item, type ItemKey, stamp } from '../core/item.ts';
import { toAttributes } from './marshalling.ts';
import type { StateTable } from './state-table.ts';
import type { Write } from './writer.ts';

/** Spreads a flood over this many index partitions, each of which takes 1,000 writes a second. */
export const SHARDS = 8;

export function shardOf(id: string): number {
  return Number.parseInt(digest(id).slice(0, 4), 16) % SHARDS;
}

/** Asks a group's consumer to look at one held message, or with `orderKey` at the line behind that gate. */
export interface Nudge {
  held: string;
  orderKey?: string;
}

/** What the sweep does when an item is due. It is stored as `summary.chore`, which the index holds. */
export type DueTask =
  /**
   * Nudges can be lost, so the sweep repeats them, less and less often, and once more at `deadline`. For an `overdue`
   * ticket they go on until it is closed. `unchecked`: the nudge is for a parked message whose key is not known yet.
   */
  | { group: string; nudge: Nudge; since: number; deadline?: number; overdue?: true; unchecked?: true }
  /** The item goes, and these bodies with it: those of a record that has had its time, or one that nothing names. */
  | { remove: StoredBody[] };

export interface Due {
  duePk: string;
  dueAt: number;
}

export function duePartition(shard: number): string {
  return `due#${shard}`;
}

export function due(id: string, dueAt: number): Due {
  return { duePk: duePartition(shardOf(id)), dueAt };
}

export interface Removal extends Item, Due {
  summary: { chore: DueTask };
}

/** Has the sweep remove a body. Written before an upload and deleted by the commit, it leaves no object behind. */
export function bodyRemoval(key: ItemKey, id: string, body: StoredBody, at: number): Removal {
  return stamp<Removal>({ ...key, ...due(id, at), summary: { chore: { remove: [body] } } });
}

/** An entry of the index, which lags: the item may have changed since. */
export interface DueEntry extends ItemKey {
  dueAt: number;
  task: DueTask;
}

/** The oldest first. */
export async function* dueEntries(table: StateTable, shard: number, until: number): AsyncGenerator<DueEntry> {
  const entries = table.queryAll<Removal>({
    IndexName: 'byDue',
    KeyConditionExpression: 'duePk = :pk AND dueAt <= :until',
    values: { ':pk': duePartition(shard), ':until': until },
    Limit: 500,
  });
  for await (const { pk, sk, dueAt, summary } of entries) yield { pk, sk, dueAt, task: summary.chore };
}

/** False if the item has changed. */
export async function removeIfDue(table: StateTable, entry: DueEntry): Promise<boolean> {
  return (await table.write([{ Delete: ifStillDue(table, entry) }])).size === 0;
}

/** It leaves the token alone, so that it never makes another writer lose. */
export async function postpone(table: StateTable, entry: DueEntry, until: number): Promise<void> {
  const Update = { ...ifStillDue(table, entry, { ':next': Math.round(until) }), UpdateExpression: 'SET dueAt = :next' };
  await table.write([{ Update }]);
}

/** Tells the sweep when an item needs its next nudge, if it still needs any. */
export async function nextNudgeAt(table: StateTable, key: ItemKey, at: number): Promise<void> {
  const Update = {
    TableName: table.name,
    Key: toAttributes(key),
    ConditionExpression: 'attribute_exists(#summary.chore.nudge)',
    UpdateExpression: 'SET dueAt = :at',
    ExpressionAttributeNames: { '#summary': 'summary' },
    ExpressionAttributeValues: toAttributes({ ':at': Math.round(at) }),
  };
  await table.write([{ Update }]);
}

function ifStillDue(table: StateTable, { pk, sk, dueAt }: DueEntry, values?: object): NonNullable<Write['Delete']> {
  return {
    TableName: table.name,
    Key: toAttributes({ pk, sk }),
    ConditionExpression: 'dueAt = :was',
    ExpressionAttributeValues: toAttributes({ ':was': dueAt, ...values }),
  };
}
