import type { HeldStatus } from '../../core/held.ts';
import { SHARDS } from '../due.ts';
import type { StateTable } from '../state-table.ts';
import { partitionsOf } from './ticket-index.ts';

/** Where an operator's counts stop. A shard's share is about what one page of a query holds. */
export const COUNT_LIMIT = 10_000;

export interface Count {
  count: number;
  /** The counting stopped early, so there may be more. */
  capped: boolean;
}

/** Counts a group's records of one status, up to about `limit`, since DynamoDB bills for each one that it counts. */
export async function countHeld(table: StateTable, group: string, status: HeldStatus, limit: number): Promise<Count> {
  const pages = await Promise.all(
    partitionsOf(group, status).map((partition) =>
      table.query({
        IndexName: 'byTime',
        KeyConditionExpression: 'listPk = :pk',
        values: { ':pk': partition },
        Select: 'COUNT',
        Limit: Math.ceil(limit / SHARDS),
      }),
    ),
  );
  return { count: pages.reduce((sum, { count }) => sum + count, 0), capped: pages.some(({ after }) => after) };
}
