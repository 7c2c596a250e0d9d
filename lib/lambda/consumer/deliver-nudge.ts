import { awaitedMove, awaitsCompensation, type Held, isRunnable } from '../../core/held.ts';
import type { Delivery } from '../../core/job.ts';
import type { Nudge } from '../../store/due.ts';
import { compensate } from './compensate.ts';
import { checkNudgedRuns } from './cut-short.ts';
import type { Invocation } from './invocation.ts';
import type { Disposition } from './process-job.ts';
import { runHeld } from './run-held.ts';
import { workLine } from './work-line.ts';

/** A nudge carries no work of its own. It has the consumer look at what is held, so a second one does no harm. */
export async function deliverNudge(
  invocation: Invocation,
  { held: id, orderKey }: Nudge,
  delivery: Delivery,
): Promise<Disposition> {
  if (invocation.hasAfterHook && delivery.receiveCount > 1) await checkNudgedRuns(invocation, delivery);
  if (orderKey !== undefined) return workLine(invocation, { held: id, orderKey }, delivery);
  const { stores, group } = invocation;
  const held = await stores.held.get(group.group, id);
  if (!held) return 'acknowledge';
  if (awaitsCompensation(held)) return compensate(invocation, held, delivery);
  return !held.inLine && (await isDue(invocation, held)) ? runHeld(invocation, held, delivery) : 'acknowledge';
}

/** One that waits for an entity runs when that has moved, and once more to become a ticket. */
async function isDue({ stores }: Invocation, held: Held): Promise<boolean> {
  const early = awaitedMove(held);
  if (!early) return isRunnable(held);
  if (held.status === 'parked' && stores.clock.now() >= early.giveUpAt) return true;
  return (await stores.table.write([JSON.parse(early.unmoved)])).size > 0;
}
