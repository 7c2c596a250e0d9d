import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { checkKeys } from '../../lib/operations/reconcile/checked-keys.ts';
import { importMarkers } from '../../lib/operations/reconcile/import-markers.ts';
import { keyScope } from '../../lib/operations/reconcile/key-scope.ts';
import { reconcile } from '../../lib/operations/reconcile/reconcile.ts';
import type { Stage } from '../../lib/operations/stage.ts';
import { temporaryFolder } from '../support/cli.ts';

export const fileOf = async (content: string | Uint8Array) => join(await temporaryFolder({ keys: content }), 'keys');

/** Runs a command's work on a list of keys, for the stage's first group. */
function onList<Row>(work: (...args: Parameters<typeof reconcile>) => AsyncIterable<Row[]>) {
  return async (stage: Stage, list: string[], chosen = {}) => {
    const keys = await checkKeys(await fileOf(list.join('\n')), {});
    onTestFinished(() => keys.close());
    const rows: Row[] = [];
    for await (const batch of work(stage, keyScope(stage, stage.topology.groups[0].group, chosen), keys))
      rows.push(...batch);
    return rows;
  };
}

export const reconciled = onList(reconcile);
export const imported = onList(importMarkers);
