import { SHARDS } from '../../store/due.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Throughput } from '../../topology/settings.ts';
import type { Topology } from '../../topology/topology.ts';
import { messageUsage, type Workload } from './message-usage.ts';
import { batchAt, CORE_MB, invocationSeconds, SPEEDS } from './speeds.ts';

/** The part of a stage's settings that takes the peak without a backlog. */
export interface SizedSettings {
  bridge: Pick<Topology['bridge'], 'memory' | 'shards' | 'copies' | 'receives'>;
  groups: Record<string, { maxConcurrency: number }>;
  warmThroughput: { stateTable?: Pick<Throughput, 'writes'>; tables: Record<string, Pick<Throughput, 'writes'>> };
}

export interface Sizing {
  settings: SizedSettings;
  /** Those that the account's default does not cover. */
  quotas: { quota: string; usual: number; needed: number }[];
  /** Where the peak is more than any setting gives. */
  limits: string[];
}

/** A run starts every minute and lasts this long, so runs overlap. */
export const BRIDGE_RUN_SECONDS = 150;
export const NEW_TABLE_WRITES = 4_000;
const RUNS_AT_ONCE = { least: Math.floor(BRIDGE_RUN_SECONDS / 60), most: Math.ceil(BRIDGE_RUN_SECONDS / 60) };
const MESSAGES_A_RECEIVE = 32;
const MOST = { shards: 20, copies: 20, runs: 100, receives: 64, concurrency: 1_000 };
const USUAL = { concurrency: 1_000, tableWrites: 40_000, partitionWrites: 1_000 };

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step;

export function size(topology: Topology, workload: Workload): Sizing {
  const { groups } = topology;
  const bridge = sizeBridge(groups.length, workload.peak);
  const mostCopies = Math.min(MOST.copies, Math.floor(MOST.runs / bridge.shards));
  const wanted = groups.map((group) => ({ group: group.group, concurrency: concurrencyFor(group, workload) }));
  const usages = groups.map((group) => messageUsage(group, workload));
  const units = (perMessage: number): number => roundUp((workload.peak * perMessage) / SPEEDS.headroom, 1_000);
  const stateWrites = units(sum(usages.map((usage) => usage.stateWrites)));
  const tables = Object.entries(topology.tables).map(([name, table]) => ({
    name,
    existing: table.existing,
    writes: units(sum(groups.map((group) => shareOf(name, group) * messageUsage(group, workload).businessWrites))),
  }));

  const settings: SizedSettings = {
    bridge: { ...bridge, copies: Math.min(bridge.copies, mostCopies) },
    groups: Object.fromEntries(
      wanted.map(({ group, concurrency }) => [group, { maxConcurrency: Math.min(concurrency, MOST.concurrency) }]),
    ),
    warmThroughput: {
      ...(stateWrites > NEW_TABLE_WRITES && { stateTable: { writes: stateWrites } }),
      tables: Object.fromEntries(
        tables
          .filter(({ existing, writes }) => !existing && writes > NEW_TABLE_WRITES)
          .map(({ name, writes }) => [name, { writes }]),
      ),
    },
  };
  const functions =
    sum(Object.values(settings.groups).map((group) => group.maxConcurrency)) +
    bridge.shards * settings.bridge.copies * RUNS_AT_ONCE.most;
  const busiestTable = Math.max(stateWrites, ...tables.map(({ writes }) => writes));
  const quotas = [
    { quota: 'Lambda: concurrent executions', usual: USUAL.concurrency, needed: roundUp(functions, 100) },
    { quota: 'DynamoDB: table-level write throughput', usual: USUAL.tableWrites, needed: busiestTable },
  ];

  const limits = wanted
    .filter(({ concurrency }) => concurrency > MOST.concurrency)
    .map(
      ({ group, concurrency }) =>
        `${group} needs ${concurrency} invocations at once, and a mapping allows 1,000. Raise its batchSize or memory.`,
    );
  if (bridge.copies > mostCopies) {
    const withShards = mostCopies < MOST.copies ? ` with ${bridge.shards} shards` : '';
    limits.push(`The bridge needs ${bridge.copies} copies, and the settings allow ${mostCopies}${withShards}.`);
  }
  if (workload.peak * sum(usages.map(({ indexWrites }) => indexWrites)) > SHARDS * USUAL.partitionWrites) {
    limits.push(
      `The outbox's index is sure to take only ${(SHARDS * USUAL.partitionWrites) / 2} published messages a second, over all groups.`,
    );
  }
  return { settings, quotas: quotas.filter(({ usual, needed }) => needed > usual), limits };
}

/** Never under what the group has, since a small peak is no reason to take its room for a backlog away. */
function concurrencyFor(group: GroupTopology, workload: Workload): number {
  const batch = batchAt(workload.peak, group);
  const busy = (workload.peak / batch) * invocationSeconds(group, workload, batch);
  return Math.max(group.mapping.maxConcurrency, roundUp(busy / SPEEDS.headroom, 10));
}

/** A group's writes are taken to spread evenly over the tables that it may write. */
function shareOf(table: string, { tables }: GroupTopology): number {
  const written = Object.keys(tables).filter((name) => tables[name]?.access === 'write');
  return written.includes(table) ? 1 / written.length : 0;
}

/** More memory up to a whole core, then more shards, then copies of each. */
function sizeBridge(groups: number, peak: number): SizedSettings['bridge'] {
  const coresFor = (pumps: number): number =>
    (pumps * peak * SPEEDS.bridgeCpuMs) / 1_000 / SPEEDS.headroom / RUNS_AT_ONCE.least;
  const mostShards = Math.min(Math.ceil(coresFor(groups)), groups, MOST.shards);
  const pumpsEach = Math.ceil(groups / mostShards);
  const cores = coresFor(pumpsEach);
  const copies = Math.ceil(cores);
  // The fullest shard sets the copies, so when runs are short, shards that do not lighten it are left out.
  const shards = mostShards * copies > MOST.runs ? Math.ceil(groups / pumpsEach) : mostShards;
  const rounds = peak / copies / RUNS_AT_ONCE.least / MESSAGES_A_RECEIVE;
  return {
    memory: Math.min(CORE_MB, Math.max(512, roundUp((cores / copies) * CORE_MB, 128))),
    shards,
    copies,
    receives: Math.min(
      MOST.receives,
      Math.max(4, Math.ceil((rounds * SPEEDS.bridgeRoundMs) / 1_000 / SPEEDS.headroom)),
    ),
  };
}
