import { randomUUID } from 'node:crypto';
import { clip } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import { type GroupState, pause, resume, statusOf } from '../core/group-state.ts';
import type { HistoryEntry } from '../core/held.ts';
import { expiryAfter, type Item, stamp } from '../core/item.ts';
import { sortable } from '../store/held/held-item.ts';
import { groupNamed } from './requests.ts';
import type { Stage } from './stage.ts';
import type { GroupStatus } from './types.ts';

interface ActionItem extends Item {
  entry: HistoryEntry;
}

const HISTORY_RETENTION = 365 * 86_400;

const historyPartition = (group: string): string => `${group}#actions`;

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
  const { items } = await stage.stores.table.query<ActionItem>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': historyPartition(groupNamed(stage, name).group) },
    ScanIndexForward: false,
    ConsistentRead: true,
    Limit: 50,
  });
  return items.map(({ entry }) => entry);
}

async function record(
  { stores: { table, clock }, operator }: Stage,
  group: string,
  { action, note }: Pick<HistoryEntry, 'action' | 'note'>,
): Promise<void> {
  const at = clock.now();
  const item = stamp<ActionItem>({
    pk: historyPartition(group),
    sk: `${sortable(at)}#${randomUUID()}`,
    entry: { at, by: operator, action, note: note ? clip(note, 500) : undefined },
    expiresAt: expiryAfter(at, HISTORY_RETENTION),
  });
  await table.write([table.put(item)]);
}
