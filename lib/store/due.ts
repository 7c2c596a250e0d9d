import { digest } from '../core/digest.ts';
import type { StoredBody } from '../core/envelope.ts';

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

/** What the sweep does when an item is due. It is part of the item's `summary`, which the index holds. */
export type DueTask =
  /**
   * Nudges can be lost, so the sweep repeats them, less and less often, and once more at `deadline`. For an `overdue`
   * ticket they go on until it is closed.
   */
  | { group: string; nudge: Nudge; since: number; deadline?: number; overdue?: true }
  /** A closed record has had its time, and its bodies must go with it. */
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
