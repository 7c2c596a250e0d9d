import type { Held } from '../core/held.ts';
import { searchPartition, toHeldItem } from '../store/held/held-item.ts';
import { ticketGroups, ticketId } from './requests.ts';
import type { Stage } from './stage.ts';
import { type IndexEntry, withoutChore } from './ticket-index.ts';
import type { TicketSummary } from './types.ts';

const SEARCH_LIMIT = 100;
const PARTITION_KEYS = { byKey: 'keyPk', byMessageId: 'messageIdPk' };

export const summaryOf = (held: Held): TicketSummary => withoutChore(toHeldItem(held, held.heldAt).summary);

export async function lookUp(
  { stores }: Stage,
  index: keyof typeof PARTITION_KEYS,
  group: string,
  text: string,
): Promise<TicketSummary[]> {
  const { items } = await stores.table.query<IndexEntry>({
    IndexName: index,
    KeyConditionExpression: `${PARTITION_KEYS[index]} = :pk`,
    values: { ':pk': searchPartition(group, text) },
    ScanIndexForward: false,
    Limit: SEARCH_LIMIT,
  });
  return items.map(({ summary }) => withoutChore(summary));
}

export async function search(stage: Stage, text: string, name?: string): Promise<TicketSummary[]> {
  const byId = async (group: string): Promise<TicketSummary[]> => {
    const held = ticketId.safeParse(text).success ? await stage.stores.held.get(group, text) : undefined;
    return held ? [summaryOf(held)] : [];
  };
  const searches = ticketGroups(stage, name).flatMap((group) => [
    lookUp(stage, 'byKey', group, text),
    lookUp(stage, 'byMessageId', group, text),
    byId(group),
  ]);
  const found = new Map((await Promise.all(searches)).flat().map((ticket) => [ticket.id + ticket.group, ticket]));
  return [...found.values()].sort((a, b) => b.heldAt - a.heldAt).slice(0, SEARCH_LIMIT);
}
