import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { indexChanges, obstacles } from '../topology/table-changes.ts';
import type { TableShape } from '../topology/table-topology.ts';
import { SETTINGS_FILE, type Topology } from '../topology/topology.ts';
import { readRecord } from './read-record.ts';

/**
 * The tables of each stack, as of the last synth that one deploy could carry out. Synth cannot see what was deployed,
 * so a change with an obstacle is never recorded, and its warning stays until the change is undone or split.
 */
export const TABLE_RECORD = 'splashdown.tables.json';

const key = z.object({ name: z.string(), type: z.enum(['string', 'number']) });
const keys = { partitionKey: key, sortKey: key.optional() };
const index = z.object({ name: z.string(), ...keys, projected: z.union([z.literal('all'), z.array(z.string())]) });
const shapeSchema = z.object({ ...keys, indexes: z.array(index).optional(), ttlAttribute: z.string().optional() });
/** By stack, and by the table's name in the settings. */
const recordSchema = z.record(z.string(), z.record(z.string(), shapeSchema));

type Shapes = Map<string, TableShape>;

/** What synth has to say about a table. */
export interface TableNotice {
  table: string;
  level: 'warning' | 'info';
  text: string;
}

/**
 * Compares the stack's tables with the record, and brings the record up to date. `synthesizedBefore` tells of a stage
 * that an earlier release knew, whose tables then had neither indexes nor TTL.
 */
export async function reviewTables(
  root: string,
  topology: Topology,
  synthesizedBefore: boolean,
): Promise<TableNotice[]> {
  const { prefix } = topology;
  const [record = {}, committed] = await Promise.all([
    readRecord(root, TABLE_RECORD, recordSchema),
    readCommitted(root, prefix),
  ]);
  const tables = Object.entries(topology.tables).filter(([, { existing }]) => !existing);
  const bare = tables.map(([name, { partitionKey, sortKey }]) => [name, { partitionKey, sortKey }] as const);
  const recorded: Shapes = new Map(!record[prefix] && synthesizedBefore ? bare : Object.entries(record[prefix] ?? {}));

  const reviews = tables.map(([name, table]) => {
    const before = recorded.get(name);
    const notice = before && noticeOf(topology, name, table, before, committed.get(name));
    return { name, notice, shape: shapeSchema.parse(notice?.level === 'warning' ? before : table) };
  });
  const shapes = Object.fromEntries(reviews.map(({ name, shape }) => [name, shape]));
  if (JSON.stringify(shapes) !== JSON.stringify(record[prefix])) {
    await writeFile(join(root, TABLE_RECORD), `${JSON.stringify({ ...record, [prefix]: shapes }, null, 2)}\n`);
  }
  return reviews.flatMap(({ notice }) => notice ?? []);
}

function noticeOf(
  { prefix, stage }: Topology,
  table: string,
  shape: TableShape,
  recorded: TableShape,
  committed: TableShape = recorded,
): TableNotice | undefined {
  const doctor = `"splashdown doctor --stage ${stage}"`;
  const warning = (found: string[], otherwise: string): TableNotice => ({
    table,
    level: 'warning',
    text: [
      `${SETTINGS_FILE}: CloudFormation cannot make this change to tables.${table} in one deploy.`,
      ...found.map((obstacle) => `  ${obstacle}`),
      `${otherwise} ${doctor} compares the settings with the table itself.`,
    ].join('\n'),
  });
  const sinceSynth = obstacles(recorded, shape);
  if (sinceSynth.length > 0) {
    return warning(
      sinceSynth,
      `If the table is not deployed as ${TABLE_RECORD} has it, delete "${table}" under "${prefix}" there.`,
    );
  }
  // Two steps that each had a synth, as with `cdk diff` after each edit, may still be waiting for one deploy.
  const sinceCommit = obstacles(committed, shape);
  if (sinceCommit.length > 0) {
    return warning(
      sinceCommit,
      `That counts from the last commit of ${TABLE_RECORD}. If the earlier steps are deployed, commit that file.`,
    );
  }
  const [added] = [...indexChanges(recorded, shape).added, ...indexChanges(committed, shape).added];
  if (!added) return undefined;
  const text = `DynamoDB fills the new index ${added.name} of ${table} after the deploy has ended, and refuses queries of it until then. Deploy the handlers that use it once ${doctor} no longer shows it as unfinished.`;
  return { table, level: 'info', text };
}

/** Without Git, or without a usable record in its last commit, the file alone counts. */
async function readCommitted(root: string, prefix: string): Promise<Shapes> {
  try {
    const { stdout } = await promisify(execFile)('git', ['show', `HEAD:./${TABLE_RECORD}`], { cwd: root });
    return new Map(Object.entries(recordSchema.parse(JSON.parse(stdout))[prefix] ?? {}));
  } catch {
    return new Map();
  }
}
