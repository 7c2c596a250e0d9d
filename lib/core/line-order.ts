import { digest } from './digest.ts';
import { DAY_MS } from './duration.ts';
import type { Envelope } from './envelope.ts';

/** A line sorts by `storedAt` and then by `offset`. Entries that the first release wrote have no `queue`. */
export interface LinePlace {
  queue?: string;
  storedAt: number;
  offset: number;
}

/** No clock steps further. Offsets that disagree by more have started anew, on a new disk. */
const LONGEST_STEP_MS = DAY_MS;

export function linePlaceOf({ site, topic, place, storedAt }: Envelope): LinePlace {
  return { queue: digest(site, topic, place.broker, place.queue), storedAt, offset: place.offset };
}

const isComparable = (own: LinePlace, other: LinePlace): boolean =>
  own.queue === other.queue && Math.abs(own.storedAt - other.storedAt) <= LONGEST_STEP_MS;

export function comesAfter(other: LinePlace, own: LinePlace): boolean {
  return isComparable(own, other) && other.offset > own.offset;
}

/** The time that sorts a message between its neighbours. A broker's clock can step back, but its offsets cannot. */
export function timeBetween(own: LinePlace, before: LinePlace | undefined, after: LinePlace | undefined): number {
  const least = before && isComparable(own, before) ? before.storedAt : 0;
  return Math.min(Math.max(own.storedAt, least), after?.storedAt ?? Number.POSITIVE_INFINITY);
}
