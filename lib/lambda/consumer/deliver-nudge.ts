import { MINUTE_MS } from '../../core/duration.ts';
import { awaitedMove, awaitsCompensation, type Held, isRunnable, isUnchecked } from '../../core/held.ts';
import type { Delivery } from '../../core/job.ts';
import { leavesWaitToSweep } from '../../core/time-in-queue.ts';
import { type Nudge, nextNudgeAt } from '../../store/due.ts';
import { gateKey } from '../../store/held/gate-item.ts';
import { heldKey } from '../../store/held/held-item.ts';
import { checkParked } from './check-parked.ts';
import { compensate } from './compensate.ts';
import { checkNudgedRuns } from './cut-short.ts';
import type { Invocation } from './invocation.ts';
import type { Disposition } from './process-job.ts';
import { runHeld } from './run-held.ts';
import { workLine } from './work-line.ts';

/** A nudge carries no work of its own. It has the consumer look at what is held, so a second one does no harm. */
export async function deliverNudge(invocation: Invocation, nudge: Nudge, delivery: Delivery): Promise<Disposition> {
  const { stores, group, watch, hasAfterHook } = invocation;
  if (hasAfterHook && delivery.receiveCount > 1) await checkNudgedRuns(invocation, delivery);
  const disposition = await lookAt(invocation, nudge, delivery);
  if (disposition === 'acknowledge' || !('until' in disposition)) return disposition;
  const { until } = disposition;
  const now = stores.clock.now();
  const leaves = leavesWaitToSweep(delivery.sentAt, until, watch.state, now);
  // While this one waits, more from the sweep would only pile up.
  if (leaves || until - now > MINUTE_MS) {
    const key = nudge.orderKey === undefined ? heldKey(group.group, nudge.held) : gateKey(group.group, nudge.orderKey);
    await nextNudgeAt(stores.table, key, leaves ? until : until + 2 * MINUTE_MS);
  }
  return leaves ? 'acknowledge' : disposition;
}

async function lookAt(invocation: Invocation, { held: id, orderKey }: Nudge, delivery: Delivery): Promise<Disposition> {
  const { stores, group, admission } = invocation;
  const mayRun = admission.batchFate() !== 'park';
  if (orderKey !== undefined) return mayRun ? workLine(invocation, { held: id, orderKey }, delivery) : 'acknowledge';
  let held = await stores.held.get(group.group, id);
  if (held && isUnchecked(held)) {
    const checked = await checkParked(invocation, held, delivery);
    if (checked !== 'acknowledge') invocation.report.count('Waits');
    if (checked !== 'acknowledge' || held.inLine) return checked;
    held = await stores.held.get(group.group, id);
  }
  if (!held || !mayRun) return 'acknowledge';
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
