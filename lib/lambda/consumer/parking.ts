import type { Envelope } from '../../core/envelope.ts';
import { type Early, type Held, isClosed, parked, parkedEarly } from '../../core/held.ts';
import type { Job } from '../../core/job.ts';
import { receiveOf } from '../../core/queue-message.ts';
import type { Outcome } from './events.ts';
import type { Invocation } from './invocation.ts';

/**
 * Parks a message unread: `behind` its order key's gate, or because it has been `waiting` in SQS for too long. A copy
 * of one that is held already adds nothing.
 */
export async function park(
  { stores, queues, group: { group, ordered } }: Invocation,
  { envelope, delivery }: Job,
  why: 'behind' | 'waiting',
): Promise<Outcome> {
  const waitsFor = { inLine: Boolean(ordered), parkedFrom: delivery && receiveOf(delivery) };
  const { held, created } = await stores.held.create(group, envelope, (held) => parked(held, waitsFor, held.heldAt));
  // Only joining the line frees a gate that the message took before a crash. The sweep nudges those behind it.
  if (!created) await stores.gates.releaseIfHeld(group, envelope);
  // Its key's marker is as old as it is, so the check of its key cannot wait for the sweep.
  if (why === 'waiting') await queues.nudge({ held: envelope.id });
  return held && isClosed(held) ? { outcome: 'duplicate', differs: false } : { outcome: 'parked', why };
}

/**
 * Parks a message until its entity moves, unless it has moved already. Whoever moves it later finds this record,
 * so no wake-up falls between the two.
 */
export async function parkEarly(
  { stores, watch, group: { group } }: Invocation,
  envelope: Envelope,
  key: string,
  early: Early,
): Promise<Outcome> {
  const now = stores.clock.now();
  const change = (held: Held): Held | undefined => parkedEarly(held, key, early, watch.state, now);
  const { result } = await stores.held.create(group, envelope, change, {
    ifExists: change,
    also: [JSON.parse(early.unmoved)],
  });
  return result === 'vetoed'
    ? { outcome: 'wait', until: now, why: 'in-progress' }
    : { outcome: 'parked', why: 'early' };
}
