import { InputError } from '../core/errors.ts';
import { type GroupState, pause, resume, statusOf } from '../core/group-state.ts';
import type { HistoryEntry } from '../core/held.ts';
import { latestActions, recordAction } from '../store/group-actions.ts';
import { groupNamed } from './requests.ts';
import type { GroupStatus } from './results.ts';
import type { Stage } from './stage.ts';

function statusFrom(group: string, state: GroupState): GroupStatus {
  const { at, reason } = state.paused ?? state.breaker ?? {};
  return { group, state: statusOf(state), since: at, reason, by: state.paused?.by };
}

export async function groupStatus({ stores }: Stage, group: string): Promise<GroupStatus> {
  return statusFrom(group, await stores.groupStates.get(group));
}

export function pauseGroup(stage: Stage, group: string, reason = ''): Promise<GroupStatus> {
  return changeState(stage, group, { action: 'paused', note: reason }, (state, now) =>
    pause(state, stage.operator, reason, now),
  );
}

export function resumeGroup(stage: Stage, group: string): Promise<GroupStatus> {
  return changeState(stage, group, { action: 'resumed' }, resume);
}

async function changeState(
  stage: Stage,
  name: string,
  entry: Pick<HistoryEntry, 'action' | 'note'>,
  change: (state: GroupState, now: number) => GroupState | undefined,
): Promise<GroupStatus> {
  const { group } = groupNamed(stage, name);
  const { groupStates, clock } = stage.stores;
  let changed: GroupState | undefined;
  const state = await groupStates.update(group, (current) => {
    changed = change(current, clock.now());
    return changed;
  });
  if (changed) await record(stage, group, entry);
  return statusFrom(group, state);
}

export async function clearGate(stage: Stage, name: string, orderKey: string): Promise<void> {
  const group = groupNamed(stage, name);
  const { gates, queues } = stage.stores;
  const gate = await gates.get(name, orderKey);
  if (!gate?.holder) {
    const cause = gate ? 'Its line waits for a ticket or a retry: see its first message' : 'Check the order key';
    throw new InputError(`No message holds the gate of "${orderKey}" in ${name}. ${cause}.`);
  }
  const found = await gates.release(gate);
  await record(stage, name, { action: 'gate cleared', note: `${orderKey}, held by ${gate.holder}` });
  if (found === 'line') await queues(group).nudge({ held: gate.holder, orderKey });
}

export async function groupHistory(stage: Stage, name: string): Promise<HistoryEntry[]> {
  return latestActions(stage.stores.table, groupNamed(stage, name).group);
}

function record(
  { stores, operator }: Stage,
  group: string,
  entry: Pick<HistoryEntry, 'action' | 'note'>,
): Promise<void> {
  return recordAction(stores.table, group, { at: stores.clock.now(), by: operator, ...entry });
}
