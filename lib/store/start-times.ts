import { type Item, type ItemKey, stamp } from '../core/item.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { BRIDGE_ITEMS } from './bridge-items.ts';
import type { StateTable } from './state-table.ts';

/** A group's reading of one topic at one site. */
export interface Reading {
  group: string;
  site: string;
  topic: string;
}

/** As a start time, it is before every message. */
export const EARLIEST = 0;

export const START_ITEMS = `${BRIDGE_ITEMS}start#`;

/** It is written once and never expires, since a queue can be added to the topic at any time. */
type StartItem = Item & { at: number };

const keyOf = ({ group, site, topic }: Reading): ItemKey => ({ pk: `${START_ITEMS}${group}`, sk: `${site}#${topic}` });

/**
 * Where a group begins in a queue without an offset, in epoch milliseconds. The table is read only for `'deploy'`,
 * and the answer is undefined if no deploy has stored its time.
 */
export async function startTimeOf(
  table: Pick<StateTable, 'get'>,
  { group, start }: Pick<GroupTopology, 'group' | 'start'>,
  { site, topic }: Pick<Reading, 'site' | 'topic'>,
): Promise<number | undefined> {
  if (start === 'deploy') return deployTimeOf(table, { group, site, topic });
  return start === 'earliest' ? EARLIEST : start;
}

export async function deployTimeOf(table: Pick<StateTable, 'get'>, reading: Reading): Promise<number | undefined> {
  return (await table.get<StartItem>(keyOf(reading)))?.at;
}

/** Leaves a time that is stored already as it is. */
export async function storeDeployTime(table: StateTable, reading: Reading, at: number): Promise<void> {
  await table.write([table.swap(undefined, stamp<StartItem>({ ...keyOf(reading), at }))]);
}

/** Stands for every broker of a site. */
const EVERY_BROKER = '*';

function begunKey(reading: Reading, broker: string): ItemKey {
  const { pk, sk } = keyOf(reading);
  return { pk, sk: `${sk}#${broker}` };
}

/** Whether a broker is known to have the group's offsets in the topic. */
export async function hasBegun(table: StateTable, reading: Reading, broker: string): Promise<boolean> {
  const notes = await Promise.all([broker, EVERY_BROKER].map((each) => table.get(begunKey(reading, each))));
  return notes.some(Boolean);
}

/** It reads first, since nearly every call finds the note there, and a read costs a fifth of a write. */
export async function noteBegun(table: StateTable, reading: Reading, broker: string = EVERY_BROKER): Promise<void> {
  const key = begunKey(reading, broker);
  if (!(await table.get(key))) await table.write([table.put(stamp<Item>(key))]);
}
