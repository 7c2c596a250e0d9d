import type { Envelope } from '../../core/envelope.ts';
import { waitingSince } from '../../core/group-state.ts';
import { type Early, type Held, isClosed, newHeld, parked } from '../../core/held.ts';
import type { Outcome } from './events.ts';
import type { Invocation } from './invocation.ts';

/** Parks a message behind its order key's gate. A copy of one that is held already adds nothing. */
export async function parkInLine({ stores, group: { group } }: Invocation, envelope: Envelope): Promise<Outcome> {
  const now = stores.clock.now();
  const created = newHeld(group, await stores.held.preserve(group, envelope), now);
  const { held, result } = await stores.held.update(group, envelope.id, (found) =>
    found ? undefined : parked(created, { inLine: true }, now),
  );
  // Only joining the line frees a gate that the message took before a crash. The sweep nudges those behind it.
  if (result === 'unchanged') await stores.gates.releaseIfHeld(group, envelope);
  return held && isClosed(held) ? { outcome: 'duplicate', differs: false } : { outcome: 'parked', why: 'behind' };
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
  const created = newHeld(group, await stores.held.preserve(group, envelope), now);
  const park = (held: Held = created): Held | undefined => {
    if (held.status !== 'parked') return undefined;
    // A copy of the message must not start the wait anew.
    const since = waitingSince(watch.state, (held.early ?? early).since, now);
    const giveUpAt = since + early.giveUpAt - early.since;
    return parked(held, { key, early: { ...early, since, giveUpAt } }, now);
  };
  const { result } = await stores.held.update(group, envelope.id, park, [JSON.parse(early.unmoved)]);
  return result === 'vetoed'
    ? { outcome: 'wait', until: now, why: 'in-progress' }
    : { outcome: 'parked', why: 'early' };
}
