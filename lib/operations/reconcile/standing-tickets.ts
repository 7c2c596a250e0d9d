import { outlivesCommit } from '../../core/held.ts';
import type { ItemKey } from '../../core/item.ts';
import { markerId } from '../../core/marker.ts';
import type { TicketSummary } from '../../store/held/ticket-index.ts';
import { walkTickets } from '../../store/held/ticket-index.ts';
import type { Stage } from '../stage.ts';

/**
 * Finds an unsettled ticket that stands although a marker is done. The group's tickets are read once: a marker
 * does not name those that came after its commit, and a query for each done key would be slow.
 */
export async function readStandingTickets(stage: Stage, group: string): Promise<(marker: ItemKey) => TicketSummary[]> {
  const tickets: TicketSummary[] = [];
  for (const status of ['replaying', 'open'] as const) {
    for await (const ticket of walkTickets(stage.stores.table, [group], { status }, { order: 'newest', step: 500 })) {
      if (outlivesCommit(ticket)) tickets.push(ticket);
    }
  }
  const entries = tickets.map(async (ticket): Promise<[string | undefined, TicketSummary[]]> => {
    // The summary's key will not do, since an edit replaces it.
    const marker = (await stage.stores.held.get(group, ticket.id))?.failure?.marker;
    return [marker && markerId(marker), [ticket]];
  });
  const byMarker = new Map(await Promise.all(entries));
  return (marker) => byMarker.get(markerId(marker)) ?? [];
}
