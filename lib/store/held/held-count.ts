import type { HeldStatus } from '../../core/held.ts';
import { SHARDS } from '../due.ts';
import type { StateTable } from '../state-table.ts';
import { listPartition } from './held-item.ts';

export interface HeldCount {
  count: number;
  /** The counting stopped early, so there may be more. */
  capped: boolean;
}

/** Counts a group's records of one status, up to about `limit`, since DynamoDB bills for each one that it counts. */
export async function countHeld(
  table: StateTable,
  group: string,
  status: HeldStatus,
  limit: number,
): Promise<HeldCount> {
  const pages = await Promise.all(
    Array.from({ length: SHARDS }, (_, shard) =>
      table.query({
        IndexName: 'byTime',
        KeyConditionExpression: 'listPk = :pk',
        values: { ':pk': listPartition(group, status, shard) },
        Select: 'COUNT',
        Limit: Math.ceil(limit / SHARDS),
      }),
    ),
  );
  return { count: pages.reduce((sum, { count }) => sum + count, 0), capped: pages.some(({ after }) => after) };
}
