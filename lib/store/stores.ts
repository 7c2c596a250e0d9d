import { createLog, type Log } from '../aws/log.ts';
import type { Platform } from '../aws/platform.ts';
import type { Clock } from '../core/clock.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { type BodyStore, createBodyStore } from './body-store.ts';
import { type GroupQueues, groupQueues } from './group-queues.ts';
import { createGroupStateStore, type GroupStateStore } from './group-state-store.ts';
import { createGates, type Gates } from './held/gates.ts';
import { createHeldStore, type HeldStore } from './held/held-store.ts';
import type { Queues } from './queues.ts';
import { openStateTable, type StateTable } from './state-table.ts';
import type { BusyListener } from './writer.ts';

export type StorePlatform = Pick<Platform, 'aws' | 'clock' | 'resources' | 'write'>;

/** A stage's stores and queues, as the functions, the CLI and the console all use them. */
export interface Stores {
  clock: Clock;
  log: Log;
  table: StateTable;
  bodies: BodyStore;
  held: HeldStore;
  gates: Gates;
  groupStates: GroupStateStore;
  queues(group: GroupTopology): GroupQueues;
}

export function createStores(platform: StorePlatform, onBusy?: BusyListener): Stores {
  const { clock } = platform;
  const log = createLog(platform.write, clock);
  const table = openStateTable(platform, onBusy);
  const bodies = createBodyStore(platform);
  let opened: Promise<Queues> | undefined;
  // Loaded on first use: a consumer whose messages all succeed never calls SQS.
  const queues = (): Promise<Queues> =>
    (opened ??= import('./queues.ts').then(({ openQueues }) => openQueues(platform)));
  return {
    clock,
    log,
    table,
    bodies,
    held: createHeldStore(table, bodies, clock, log),
    gates: createGates(table),
    groupStates: createGroupStateStore(table),
    queues: (group) => groupQueues(queues, group),
  };
}
