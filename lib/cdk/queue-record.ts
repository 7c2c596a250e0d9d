import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { InputError } from '../core/errors.ts';
import type { StageSettings } from '../topology/settings.ts';
import { SETTINGS_FILE, type Topology } from '../topology/topology.ts';
import { readRecord } from './read-record.ts';

/** Each production stage's queues as of its last synth. It is committed, so that synth needs no credentials. */
export const QUEUE_RECORD = 'splashdown.queues.json';

/** By stage, each queue's group. */
const recordSchema = z.record(z.string(), z.record(z.string(), z.string()));

/** Stops if a production queue would be dropped without a word, and otherwise brings the record up to date. */
export async function guardQueues(root: string, topology: Topology, settings: StageSettings): Promise<void> {
  const { stage } = topology;
  const path = join(root, QUEUE_RECORD);
  const record = (await readRecord(root, QUEUE_RECORD, recordSchema)) ?? {};
  const recorded = Object.hasOwn(record, stage) ? record[stage] : undefined;
  // A stage that was in production stays guarded, or switching the flag off would get around the check.
  if (!settings.production && !recorded) return;

  const queues = Object.fromEntries(topology.groups.map(({ queue, group }) => [queue.name, group]));
  const inUse = settings.retiredQueues.find((queue) => Object.hasOwn(queues, queue));
  if (inUse) {
    throw new InputError(
      `${SETTINGS_FILE}: stages.${stage}.retiredQueues names ${inUse}, which the group "${queues[inUse]}" uses. Take it off the list. If an earlier deploy retired it, delete what that deploy retained first.`,
    );
  }
  const dropped = Object.entries(recorded ?? {}).filter(
    ([queue]) => !Object.hasOwn(queues, queue) && !settings.retiredQueues.includes(queue),
  );
  if (dropped.length > 0) throw new InputError(stepsToRetire(topology, dropped));
  if (JSON.stringify(queues) === JSON.stringify(recorded)) return;
  await writeFile(path, `${JSON.stringify({ ...record, [stage]: queues }, null, 2)}\n`);
}

/** Whether an earlier synth has recorded the stage. */
export async function hasRecordedQueues(root: string, stage: string): Promise<boolean> {
  return Object.hasOwn((await readRecord(root, QUEUE_RECORD, recordSchema)) ?? {}, stage);
}

function stepsToRetire({ stage, groups }: Topology, dropped: [queue: string, group: string][]): string {
  const causes = dropped.map(([queue, group]) => {
    const file = groups.find((current) => current.group === group)?.file;
    const cause = file ? `${file} now has another queue` : `no consumer file has the group "${group}" any more`;
    return `  ${queue}: ${cause}`;
  });
  const list = (at: 0 | 1): string => `[${dropped.map((entry) => `'${entry[at]}'`).join(', ')}]`;
  return [
    `This change would leave queues of the stage "${stage}" without a consumer, and they may hold messages:`,
    ...causes,
    `To make it safely, with the settings under stages.${stage} in ${SETTINGS_FILE}:`,
    `  1. Undo the change, set draining: ${list(1)}, and deploy. The broker keeps new messages meanwhile.`,
    `  2. Wait until "splashdown status --stage ${stage}" shows nothing queued, retrying, parked or ticketed for them.`,
    `  3. Make the change again, remove draining, set retiredQueues: ${list(0)}, and deploy.`,
    'If they were never deployed, step 3 is enough.',
  ].join('\n');
}
