import type { Emit } from '../../aws/emf.ts';
import { SECOND_MS } from '../../core/duration.ts';
import { type GroupState, statusOf, waitingSince } from '../../core/group-state.ts';
import { countHeld } from '../../store/held/held-count.ts';
import { oldestInLine } from '../../store/held/ticket-index.ts';
import type { StateTable } from '../../store/state-table.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

const TICKETS_COUNTED = 2_000;

/** The supervisor's report on one group, every minute. Zeros are emitted too, since they announce a recovery. */
export async function emitGroupGauges(
  emit: Emit,
  { table, clock }: Pick<Stores, 'table' | 'clock'>,
  { group, ordered }: GroupTopology,
  state: GroupState,
): Promise<void> {
  emit({ group }, { BreakerOpen: state.breaker ? 1 : 0, Paused: state.paused ? 1 : 0 });
  await emitOpenTickets(emit, table, group);
  // A stop has its own alarm. No value leaves the line's alarm as it is, where a zero would announce a recovery.
  if (!ordered || statusOf(state) !== 'running') return;
  const parkedAt = await oldestInLine(table, group);
  const now = clock.now();
  const waited = now - waitingSince(state, parkedAt ?? now, now);
  emit({ group }, { LineAge: Math.max(0, Math.round(waited / SECOND_MS)) });
}

/** A ticket that is being replayed counts too: it is not settled yet, and must not read as a recovery. */
export async function emitOpenTickets(emit: Emit, table: StateTable, group: string): Promise<void> {
  const [open, replaying] = await Promise.all([
    countHeld(table, group, 'open', TICKETS_COUNTED),
    countHeld(table, group, 'replaying', TICKETS_COUNTED),
  ]);
  emit({ group }, { OpenTickets: open.count + replaying.count });
}
