import type { HeldStatus } from '../core/held.ts';
import { SHARDS } from '../store/due.ts';
import { type HeldSummary, listPartition, sortable } from '../store/held/held-item.ts';
import type { Query } from '../store/state-table.ts';
import { validate } from '../topology/validation.ts';
import { filterSchema, pageSchema, ticketGroups } from './requests.ts';
import type { Stage } from './stage.ts';
import type { TicketFilter, TicketPage, TicketSummary } from './types.ts';

export interface IndexEntry {
  summary: HeldSummary;
}

interface Walk {
  order: 'oldest' | 'newest';
  /** The position of the last ticket that was seen. */
  after?: string;
  /** How many to read from a partition at a time. */
  step: number;
}

/** A shard's share is about what one page of a query holds. */
export const COUNT_LIMIT = 10_000;

export const withoutChore = ({ chore: _, ...summary }: HeldSummary): TicketSummary => summary;

/** Orders tickets by time. A ticket keeps its position for life, whatever its status. */
export const positionOf = ({ heldAt, id, group }: TicketSummary): string => `${sortable(heldAt)}#${id}#${group}`;

export function partitionsOf(group: string, status: HeldStatus): string[] {
  return Array.from({ length: SHARDS }, (_, shard) => listPartition(group, status, shard));
}

/** The tickets that match, merged over the groups and their shards. It holds one page of each partition. */
export async function* walkTickets(stage: Stage, filter: TicketFilter, walk: Walk): AsyncGenerator<TicketSummary> {
  const { order, after } = walk;
  const before = (a: string, b: string): boolean => (order === 'oldest' ? a < b : a > b);
  const streams = ticketGroups(stage, filter.group)
    .flatMap((group) => partitionsOf(group, filter.status ?? 'open'))
    .flatMap((partition) => queryFor(partition, filter, walk) ?? [])
    .map((query) => stage.stores.table.queryAll<IndexEntry>(query));

  const headOf = async (stream: AsyncGenerator<IndexEntry>): Promise<Head[]> => {
    const { done, value } = await stream.next();
    return done ? [] : [{ stream, summary: value.summary, position: positionOf(value.summary) }];
  };
  const heads = (await Promise.all(streams.map(headOf))).flat();
  while (heads.length > 0) {
    const first = heads.reduce((a, b) => (before(b.position, a.position) ? b : a));
    if (after === undefined || before(after, first.position)) yield withoutChore(first.summary);
    heads.splice(heads.indexOf(first), 1, ...(await headOf(first.stream)));
  }
}

interface Head extends IndexEntry {
  stream: AsyncGenerator<IndexEntry>;
  position: string;
}

/** Undefined if the range is empty. It includes the ticket at `after`, which other groups may hold too. */
function queryFor(partition: string, filter: TicketFilter, { order, after, step }: Walk): Query | undefined {
  const { fingerprint, since = 0, until = Number.MAX_SAFE_INTEGER } = filter;
  const seen = after?.split('#', 2).join('#');
  let [from, to] = [sortable(since), sortable(until)];
  if (seen && order === 'oldest' && seen > from) from = seen;
  if (seen && order === 'newest' && seen < to) to = seen;
  if (from > to) return undefined;
  const prefix = fingerprint ? `${fingerprint}#` : '';
  return {
    IndexName: fingerprint ? 'byError' : 'byTime',
    KeyConditionExpression: `listPk = :pk AND ${fingerprint ? 'errorSk' : 'timeSk'} BETWEEN :from AND :to`,
    values: { ':pk': partition, ':from': prefix + from, ':to': prefix + to },
    ScanIndexForward: order === 'oldest',
    Limit: step,
  };
}

export async function listTickets(stage: Stage, filter: TicketFilter = {}, page: object = {}): Promise<TicketPage> {
  const { cursor, limit = 50 } = validate('The page', pageSchema, page);
  // Twice a shard's even share, so that a second read is rare.
  const walk: Walk = { order: 'newest', after: cursor, step: Math.ceil((2 * limit) / SHARDS) + 2 };
  const tickets: TicketSummary[] = [];
  for await (const ticket of walkTickets(stage, validate('The filter', filterSchema, filter), walk)) {
    const last = tickets[limit - 1];
    if (last) return { tickets, cursor: positionOf(last) };
    tickets.push(ticket);
  }
  return { tickets };
}
