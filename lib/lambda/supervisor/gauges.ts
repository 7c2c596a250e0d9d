import type { Emit } from '../../aws/emf.ts';
import type { GroupState } from '../../core/group-state.ts';
import { countHeld } from '../../store/held/held-count.ts';
import type { StateTable } from '../../store/state-table.ts';

const TICKETS_COUNTED = 2_000;

/** The supervisor's report on one group, every minute. Zeros are emitted too, since they announce a recovery. */
export async function emitGroupGauges(emit: Emit, table: StateTable, group: string, state: GroupState): Promise<void> {
  emit({ group }, { BreakerOpen: state.breaker ? 1 : 0, Paused: state.paused ? 1 : 0 });
  await emitOpenTickets(emit, table, group);
}

/** A ticket that is being replayed counts too: it is not settled yet, and must not read as a recovery. */
export async function emitOpenTickets(emit: Emit, table: StateTable, group: string): Promise<void> {
  const [open, replaying] = await Promise.all([
    countHeld(table, group, 'open', TICKETS_COUNTED),
    countHeld(table, group, 'replaying', TICKETS_COUNTED),
  ]);
  emit({ group }, { OpenTickets: open.count + replaying.count });
}
