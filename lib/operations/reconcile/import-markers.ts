import { clip, reportError } from '../../core/error-report.ts';
import { expiryAfter, stamp } from '../../core/item.ts';
import { isExpired, type Marker, markerKey } from '../../core/marker.ts';
import { toItem } from '../../store/state-table.ts';
import { RACED, untilWritten } from '../../store/until-written.ts';
import type { Stage } from '../stage.ts';
import type { CheckedKeys } from './checked-keys.ts';
import type { FileKey } from './key-file.ts';
import type { KeyScope } from './key-scope.ts';

export const IMPORT_RESULTS = ['imported', 'already done', 'left alone', 'failed'] as const;

export interface ImportedKey extends FileKey {
  /** After `failed`, the marker may or may not be stored. */
  result: (typeof IMPORT_RESULTS)[number];
  detail?: string;
}

const WRITES_AT_ONCE = 50;
const IN_THE_WAY = {
  claimed: 'a consumer has claimed it',
  waiting: 'it waits for a retry or is parked',
  dead: 'it has a ticket',
};

/** Marks keys as done, in the file's order and a batch at a time. It ends after a batch in which a write failed. */
export async function* importMarkers(stage: Stage, scope: KeyScope, keys: CheckedKeys): AsyncGenerator<ImportedKey[]> {
  for await (const batch of keys.batches(WRITES_AT_ONCE)) {
    const results = await Promise.all(
      batch.map((entry) =>
        importKey(stage, scope, entry).catch(
          (error): ImportedKey => ({ ...entry, result: 'failed', detail: reportError(error).message }),
        ),
      ),
    );
    yield results;
    if (results.some(({ result }) => result === 'failed')) return;
  }
}

/** Only an absent or expired marker is replaced, on the usual condition, so a consumer that comes between wins. */
function importKey({ stores, operator }: Stage, scope: KeyScope, entry: FileKey): Promise<ImportedKey> {
  const { table, clock } = stores;
  let found: Marker | undefined;
  return untilWritten<ImportedKey>('The marker', async () => {
    const write = table.swap(found, importedMarker(scope, entry.key, operator, clock.now()));
    const unmet = await table.write([write]);
    if (unmet.size === 0) return { ...entry, result: 'imported' };
    found = toItem<Marker>(unmet.get(write));
    if (!found || isExpired(found, clock.now())) return RACED;
    if (found.state === 'done') return { ...entry, result: 'already done' };
    return { ...entry, result: 'left alone', detail: IN_THE_WAY[found.state] };
  });
}

function importedMarker(
  { group, topic, tag, retention }: KeyScope,
  key: string,
  importedBy: string,
  now: number,
): Marker {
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
    expiresAt: expiryAfter(now, retention),
  });
}
