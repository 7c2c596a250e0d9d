import { MINUTE_MS } from '../../core/duration.ts';
import { waitingSince } from '../../core/group-state.ts';
import {
  awaitedMove,
  awaitsCompensation,
  compensationEnded,
  conflicted,
  envelopeToRun,
  finished,
  type Held,
  opened,
  outlivesCommit,
} from '../../core/held.ts';
import type { ItemKey } from '../../core/item.ts';
import type { Job } from '../../core/job.ts';
import { type Delivery, isExpired, type Marker } from '../../core/marker.ts';
import { DEFAULT_DELAYS } from '../../core/retry-levels.ts';
import type { Nudge } from '../../store/due.ts';
import { checkNudgedRuns, hasAfterHook } from './cut-short.ts';
import type { Outcome } from './events.ts';
import type { Invocation } from './invocation.ts';
import { processJob } from './process-job.ts';
import type { Suspect } from './work.ts';

/** What becomes of an SQS message: it is acknowledged, comes back at a time, or waits to run alone. */
export type Disposition = 'acknowledge' | { until: number } | Suspect;

export function dispositionOf(result: Outcome | Suspect): Disposition {
  return result.outcome === 'suspect' || 'until' in result ? result : 'acknowledge';
}

/** A nudge carries no work of its own. It has the consumer look at what is held, so a second one does no harm. */
export async function deliverNudge(
  invocation: Invocation,
  { held: id, orderKey }: Nudge,
  delivery: Delivery,
): Promise<Disposition> {
  if (hasAfterHook(invocation) && delivery.receiveCount > 1) await checkNudgedRuns(invocation, delivery);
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

const isRunnable = ({ status }: Held): boolean => status === 'parked' || status === 'replaying';

/** Handles the messages behind a gate in order, up to the first ticket, and clears the gate after the last. */
async function workLine(invocation: Invocation, nudge: Required<Nudge>, delivery: Delivery): Promise<Disposition> {
  const { stores, queues, deadline, probe } = invocation;
  const { group } = invocation.group;
  let awaited: string | undefined;
  for (let steps = 0; ; steps++) {
    const gate = await stores.gates.get(group, nudge.orderKey);
    if (!gate) return 'acknowledge';
    if (gate.holder) {
      // A holder that is still in the queue or the DLQ comes before everything in the line.
      if (!(await isHolderSettled(invocation, gate.holder, gate.marker))) return 'acknowledge';
      await stores.gates.release(gate);
      continue;
    }
    if (steps > 0 && (!deadline.hasTime() || probe)) {
      // A new nudge, so that a long line does not use up this one's receives.
      await queues.nudge(nudge);
      return 'acknowledge';
    }
    if (gate.token !== awaited) await stores.gates.awaitLine(gate);
    awaited = gate.token;
    const [id] = await stores.held.line(group, nudge.orderKey, 1);
    if (id === undefined && (await stores.gates.clear(gate))) return 'acknowledge';
    const held = id === undefined ? undefined : await stores.held.get(group, id);
    if (held?.status === 'open') return 'acknowledge';
    if (held?.redriven && held.status === 'parked' && !(await isLineWhole(invocation, held))) return 'acknowledge';
    const disposition = held && isRunnable(held) ? await runHeld(invocation, held, delivery) : 'acknowledge';
    if (disposition === 'acknowledge') continue;
    if (steps === 0 || !hasAfterHook(invocation) || !('until' in disposition)) return disposition;
    // A new nudge waits instead. If this one came back, the messages that it committed would look cut short.
    await queues.nudge(nudge);
    return 'acknowledge';
  }
}

/** Lambda may deliver a message again after it was deleted. If that dies with the gate taken, nothing comes to free it. */
async function isHolderSettled({ stores, group }: Invocation, holder: string, key?: ItemKey): Promise<boolean> {
  const marker = key && (await stores.table.get<Marker>(key));
  if (marker?.state === 'done' && !isExpired(marker, stores.clock.now())) return true;
  return (await stores.held.get(group.group, holder)) !== undefined;
}

/** Those that were redriven along with a message must be in the line before it moves. Until then the sweep nudges. */
async function isLineWhole({ stores, queues }: Invocation, { heldAt }: Held): Promise<boolean> {
  // SQS's counts can lag by a minute.
  return stores.clock.now() - heldAt >= MINUTE_MS && (await queues.isEmpty('deadLetterQueue'));
}

function jobFor(held: Held, delivery: Delivery): Omit<Job, 'purpose' | 'delays'> {
  return { envelope: envelopeToRun(held), receiveCount: delivery.receiveCount, fresh: false, nudged: true };
}

async function runHeld(invocation: Invocation, held: Held, delivery: Delivery): Promise<Disposition> {
  const { stores, group, queues, watch } = invocation;
  const { replay, early, envelope } = held;
  // A replay is one attempt, so that the operator learns the result at once.
  const delays = replay ? [] : group.retryDelays;
  const result = await processJob(invocation, {
    ...jobFor(held, delivery),
    purpose: 'handle',
    delays,
    delivery: hasAfterHook(invocation) ? delivery : undefined,
    replay,
    committed: outlivesCommit(held.failure) ? held.failure : undefined,
    waited: early && {
      since: waitingSince(watch.state, early.since, stores.clock.now()),
      overdue: held.status === 'open',
    },
  });
  if (result.outcome === 'suspect') return result;

  const now = stores.clock.now();
  const update = (change: (current: Held) => Held | undefined): ReturnType<typeof stores.held.update> =>
    stores.held.update(group.group, held.id, (current) => current && change(current));
  if (result.outcome === 'handled' || result.outcome === 'duplicate') {
    const note = result.outcome === 'handled' ? 'handled' : 'its key had been handled already';
    await update((current) => finished({ ...current, key: current.key ?? result.key?.slice(0, 256) }, note, now));
  } else if (result.outcome === 'dead-letter') {
    const { failure } = result;
    const inLine = held.inLine && group.ordered && group.ordered.afterDeadLetter === 'park';
    const { held: after } = await update((current) => {
      if (current.status !== held.status || current.replay?.id !== replay?.id) return undefined;
      if (failure.reason === 'conflict') return conflicted(current, failure, now);
      return failure.ticket
        ? finished(current, `a copy of ticket ${failure.ticket}`, now)
        : opened({ ...current, inLine }, failure, now, result.early);
    });
    if (after && awaitsCompensation(after)) await queues.nudge({ held: held.id });
  }
  invocation.observe({ ...result, group: group.group, envelope });
  return dispositionOf(result);
}

async function compensate(invocation: Invocation, held: Held, delivery: Delivery): Promise<Disposition> {
  const { stores, group } = invocation;
  // Retries of its own: a consumer that allows its handler none still wants its compensation to get through.
  const result = await processJob(invocation, {
    ...jobFor(held, delivery),
    purpose: 'compensate',
    delays: DEFAULT_DELAYS,
    cause: held.failure?.error,
  });
  if (result.outcome === 'suspect') return result;

  const at = stores.clock.now();
  const disposition = dispositionOf(result);
  if (disposition === 'acknowledge') {
    await stores.held.update(group.group, held.id, (current) => {
      if (!current) return undefined;
      if (result.outcome === 'compensated') return compensationEnded(current, { status: 'done', at });
      if (result.outcome === 'dead-letter' && result.failure.reason === 'conflict')
        return outlivesCommit(current.failure) ? undefined : conflicted(current, result.failure, at);
      if (result.outcome === 'dead-letter')
        return compensationEnded(current, { status: 'failed', at, error: result.failure.error });
      return finished(current, 'its key had been handled already', at);
    });
  }
  const compensation = result.outcome !== 'dead-letter' || result.failure.reason !== 'conflict';
  invocation.observe({ ...result, group: group.group, envelope: held.envelope, compensation });
  return disposition;
}
