import type { VNode } from 'preact';
import type { Selection } from '../../../core/ticket-selection.ts';
import type { ErrorGroup } from '../../../store/held/error-groups.ts';
import type { Count } from '../../../store/held/held-count.ts';
import { Heading } from '../components/heading.tsx';
import { Empty, Loaded } from '../components/loaded.tsx';
import { call } from '../state/api.ts';
import type { Params } from '../state/route.ts';
import { useLoad } from '../state/use-load.ts';
import { totalOf } from '../wording.ts';
import { ReplayCard } from './replay-card.tsx';

/** How many open tickets a run's filter matches now, where the counts by error can tell. */
function stillOpen(selection: Selection, { errors, more }: { errors: ErrorGroup[]; more: boolean }): Count | undefined {
  if (more || 'tickets' in selection) return undefined;
  const { group, fingerprint, since, until } = selection.filter;
  if (since !== undefined || until !== undefined) return undefined;
  return totalOf(
    errors.filter(
      (error) => error.group === (group ?? error.group) && error.fingerprint === (fingerprint ?? error.fingerprint),
    ),
  );
}

export function ReplaysView({ params: { id } }: { params: Params }): VNode {
  const load = useLoad(
    [id],
    () => call('replays'),
    (runs) => (runs?.some(({ driver }) => driver) ? 1_000 : 5_000),
  );
  const open = useLoad('open', () => call('errors', {}));
  return (
    <>
      <Heading
        title="Replays"
        summary="The latest 20, from every operator. A ticket is resolved only when its handler commits."
      />
      <Loaded load={load}>
        {(runs) => (
          <>
            {runs.length === 0 && (
              <Empty title="No replays yet">Start one from an error or from a list of tickets.</Empty>
            )}
            {id && !runs.some((run) => run.id === id) && (
              <p class="notice warn">The link's replay is not among them.</p>
            )}
            {runs.map((run) => (
              <ReplayCard
                key={run.id}
                run={run}
                linked={run.id === id}
                left={open.data && stillOpen(run.request.selection, open.data)}
              />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}
