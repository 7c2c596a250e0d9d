import QuickLRU from 'quick-lru';
import type { ItemKey } from '../../core/item.ts';
import { type Marker, markerId } from '../../core/marker.ts';

/**
 * The markers that this instance saw last. A done one answers a duplicate with no call, since done is final. A
 * waiting one is a guess at the next claim's condition, which saves a call when it is right.
 */
export interface MarkerCache {
  get(key: ItemKey): Marker | undefined;
  remember(marker: Marker): void;
}

/** The cache holds up to twice as many: a few megabytes, and some tens if all have used up their retries. */
const MARKERS_KEPT = 2_500;

export function createMarkerCache(): MarkerCache {
  const markers = new QuickLRU<string, Marker>({ maxSize: MARKERS_KEPT });
  return {
    get: (key) => markers.get(markerId(key)),
    remember(marker) {
      if (marker.state === 'done' || marker.state === 'waiting') markers.set(markerId(marker), marker);
      else markers.delete(markerId(marker));
    },
  };
}
