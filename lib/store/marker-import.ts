import type { Clock } from '../core/clock.ts';
import type { Seconds } from '../core/duration.ts';
import { clip } from '../core/error-report.ts';
import { stamp } from '../core/item.ts';
import { isExpired, type Marker, markerExpiry, markerKey } from '../core/marker.ts';
import type { MarkerScope } from './marker-search.ts';
import { type StateTable, toItem } from './state-table.ts';
import { RACED, untilWritten } from './writer.ts';

interface KeyToImport extends MarkerScope {
  key: string;
  importedBy: string;
  retention: Seconds;
}

/**
 * Marks a key as done, or returns the marker that is in the way. Only an absent or expired marker is replaced, on the
 * usual condition, so a consumer that comes between wins.
 */
export function importMarker(table: StateTable, clock: Clock, key: KeyToImport): Promise<Marker | undefined> {
  let found: Marker | undefined;
  return untilWritten<Marker | undefined>('The marker', async () => {
    const write = table.swap(found, importedMarker(key, clock.now()));
    const unmet = await table.write([write]);
    if (unmet.size === 0) return undefined;
    found = toItem<Marker>(unmet.get(write));
    return !found || isExpired(found, clock.now()) ? RACED : found;
  });
}

function importedMarker({ group, topic, tag, key, importedBy, retention }: KeyToImport, now: number): Marker {
  return stamp<Marker>({
    ...markerKey(group, topic, tag, key),
    key: clip(key, 256),
    topic,
    tag,
    state: 'done',
    purpose: 'handle',
    at: now,
    spent: 0,
    attempts: [],
    message: { id: 'imported', messageId: '(imported)', bornAt: now, bridgedAt: now, bodyDigest: '' },
    importedBy,
    ...markerExpiry(now, retention),
  });
}
