import type { VNode } from 'preact';
import type { HeldStatus } from '../../../core/held.ts';
import type { TicketFilter } from '../../../core/ticket-selection.ts';
import { Heading } from '../components/heading.tsx';
import { Empty, Loaded } from '../components/loaded.tsx';
import { TicketActions } from '../components/ticket-actions.tsx';
import { TicketTable } from '../components/ticket-table.tsx';
import { call } from '../state/api.ts';
import { linkTo, type Params } from '../state/route.ts';
import { useLoad } from '../state/use-load.ts';
import { useTicked } from '../state/use-ticked.ts';
import { plural } from '../wording.ts';
import { TicketFilters } from './ticket-filters.tsx';

export function TicketsView({ params }: { params: Params }): VNode {
  const { group, fingerprint, since, until } = params;
  const filter = {
    group,
    fingerprint,
    status: (params.status ?? 'open') as HeldStatus,
    since: since ? Number(since) : undefined,
    until: until ? Number(until) : undefined,
  };
  return (
    <>
      <Heading title="Tickets" summary="Newest first." />
      <TicketFilters params={params} />
      <TicketList key={JSON.stringify(filter)} filter={filter} params={params} />
    </>
  );
}

function TicketList({ filter, params }: { filter: TicketFilter & { status: HeldStatus }; params: Params }): VNode {
  const page = useLoad([params.cursor], () => call('list', filter, { cursor: params.cursor }));
  const ticked = useTicked();
  const selected = ticked.tickets.length;
  const narrowed = Object.keys(params).some((name) => name !== 'status');
  const noun = filter.status === 'parked' || filter.status === 'released' ? 'message' : 'ticket';
  return (
    <Loaded load={page}>
      {({ tickets, cursor }) => (
        <>
          {tickets.length === 0 ? (
            <Empty title={`No ${filter.status} ${noun}s${narrowed ? ' match' : ''}`}>
              {narrowed && <a href={linkTo('tickets', { status: params.status })}>Clear the filters</a>}
            </Empty>
          ) : (
            <>
              {filter.fingerprint && (
                <p class="notice quiet spread">
                  <code>{tickets[0]?.pattern}</code>
                  <a href={linkTo('tickets', { ...params, fingerprint: undefined, cursor: undefined })}>
                    Show every error
                  </a>
                </p>
              )}
              <div class="spread">
                {selected > 0 ? (
                  <div class="buttons">
                    <strong>{selected} selected</strong>
                    <button type="button" onClick={ticked.clear}>
                      Clear
                    </button>
                  </div>
                ) : (
                  <p class="muted">
                    {plural(tickets.length, noun)}
                    {(cursor || params.cursor) && ' on this page'}. With none selected, an action takes all that match.
                  </p>
                )}
                <div class="buttons">
                  <TicketActions
                    selection={selected > 0 ? { tickets: ticked.tickets } : { filter }}
                    status={filter.status}
                    onChanged={ticked.clear}
                  />
                </div>
              </div>
              <TicketTable tickets={tickets} ticked={ticked} />
            </>
          )}
          <nav class="tabs" aria-label="Pages">
            {params.cursor && <a href={linkTo('tickets', { ...params, cursor: undefined })}>← Newest</a>}
            {cursor && <a href={linkTo('tickets', { ...params, cursor })}>Older →</a>}
          </nav>
        </>
      )}
    </Loaded>
  );
}
