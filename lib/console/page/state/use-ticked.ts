import { useState } from 'preact/hooks';
import type { TicketRef } from '../../../core/ticket-selection.ts';

/** The rows that an operator has selected. They stay selected when newer ones push them off the page. */
export interface Ticked {
  tickets: TicketRef[];
  has(ticket: TicketRef): boolean;
  set(tickets: TicketRef[], on: boolean): void;
  clear(): void;
}

const includes = (tickets: TicketRef[], { group, id }: TicketRef): boolean =>
  tickets.some((other) => other.id === id && other.group === group);

export function useTicked(): Ticked {
  const [tickets, setTickets] = useState<TicketRef[]>([]);
  return {
    tickets,
    has: (ticket) => includes(tickets, ticket),
    set: (changed, on) =>
      setTickets((old) => [
        ...old.filter((ticket) => !includes(changed, ticket)),
        ...(on ? changed.map(({ group, id }) => ({ group, id })) : []),
      ]),
    clear: () => setTickets([]),
  };
}
