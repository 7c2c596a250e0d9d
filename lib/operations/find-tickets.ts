import type { TicketFilter } from '../core/ticket-selection.ts';
import { SHARDS } from '../store/due.ts';
import { type ErrorGroup, readErrorGroups } from '../store/held/error-groups.ts';
import {
  findTickets,
  positionOf,
  SEARCH_LIMIT,
  summaryOf,
  type TicketSummary,
  type Walk,
  walkTickets,
} from '../store/held/ticket-index.ts';
import { validate } from '../topology/validation.ts';
import { filterSchema, pageSchema, ticketId } from './requests.ts';
import type { TicketPage } from './results.ts';
import type { Stage } from './stage.ts';
import { ownerNames } from './ticket-owner.ts';

export async function listTickets(stage: Stage, given: TicketFilter = {}, page: object = {}): Promise<TicketPage> {
  const { cursor, limit = 50 } = validate('The page', pageSchema, page);
  const filter = validate('The filter', filterSchema, given);
  // Twice a shard's even share, so that a second read is rare.
  const walk: Walk = { order: 'newest', after: cursor, step: Math.ceil((2 * limit) / SHARDS) + 2 };
  const tickets: TicketSummary[] = [];
  for await (const ticket of walkTickets(stage.stores.table, ownerNames(stage, filter.group), filter, walk)) {
    const last = tickets[limit - 1];
    if (last) return { tickets, cursor: positionOf(last) };
    tickets.push(ticket);
  }
  return { tickets };
}

export async function errorGroups(
  stage: Stage,
  filter: TicketFilter = {},
): Promise<{ errors: ErrorGroup[]; more: boolean }> {
  const { group, status = 'open' } = validate('The filter', filterSchema, filter);
  return readErrorGroups(stage.stores.table, ownerNames(stage, group), status);
}

export async function search(stage: Stage, text: string, name?: string): Promise<TicketSummary[]> {
  const byId = async (group: string): Promise<TicketSummary[]> => {
    const held = ticketId.safeParse(text).success ? await stage.stores.held.get(group, text) : undefined;
    return held ? [summaryOf(held)] : [];
  };
  const searches = ownerNames(stage, name).flatMap((group) => [
    findTickets(stage.stores.table, group, 'key', text),
    findTickets(stage.stores.table, group, 'messageId', text),
    byId(group),
  ]);
  const found = new Map((await Promise.all(searches)).flat().map((ticket) => [ticket.id + ticket.group, ticket]));
  return [...found.values()].sort((a, b) => b.heldAt - a.heldAt).slice(0, SEARCH_LIMIT);
}
