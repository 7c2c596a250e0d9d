import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundle, bundleGroup } from '../../lib/cdk/bundle.ts';
import { packageRoot as root } from '../../lib/project/package-root.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import type { Comparison } from './benchmark.ts';
import { startSink } from './consumer/dynamodb-sink.ts';
import { type Contender, consume, drive } from './consumer/run-bundle.ts';
import consumer from './consumer/splashdown-handler.ts';

const MESSAGES = 3_000;
const COLD_STARTS = 21;

const settings = settingsSchema.parse({
  name: 'bench',
  tables: { accounts: { partitionKey: 'userId' } },
  stages: { dev: { brokers: { main: { endpoints: ['127.0.0.1:1'] } } } },
});
const topology = deriveTopology(settings, 'dev', [{ file: 'test/bench/consumer/splashdown-handler.ts', consumer }]);

export default async function benchmark(): Promise<Comparison[]> {
  const scratch = await mkdtemp(join(tmpdir(), 'splashdown-bench-'));
  const places = (name: string) => ({ root, folder: join(scratch, name) });
  const ours = async (idempotency: 'claim' | 'commit') => ({
    ...(await bundleGroup({ ...topology.groups[0], idempotency }, places(idempotency))),
    enveloped: true,
  });
  try {
    const entry = "export { handler } from './test/bench/consumer/powertools-handler.ts';";
    const powertools = { ...(await bundle('Powertools', entry, places('powertools'))), enveloped: false };
    const [commit, claim] = [await ours('commit'), await ours('claim')];
    return [
      ...(await throughput(commit, claim, powertools)),
      ...(await coldStart(claim, powertools)),
      ...(await scaling(commit)),
    ];
  } finally {
    await rm(scratch, { recursive: true });
  }
}

async function throughput(commit: Contender, claim: Contender, powertools: Contender): Promise<Comparison[]> {
  const onSink = (contender: Contender) => consume(contender, topology, { messages: MESSAGES, start: startSink });
  const onDynoxide = (contender: Contender) => consume(contender, topology, { messages: MESSAGES / 3, warmUp: 500 });
  const measure = async (contender: Contender) => ({
    ...(await onSink(contender)),
    storedRate: (await onDynoxide(contender)).rate,
  });
  const theirs = await measure(powertools);
  const comparisons: Comparison[] = [];
  for (const [mode, contender, atLeast] of [
    ['commit', commit, 5],
    ['claim', claim, 1.5],
  ] as const) {
    const ours = await measure(contender);
    const compare = (unit: string, figure: keyof typeof ours) => ({
      work: `Consumer, ${mode}`,
      unit,
      measured: ours[figure],
      against: { name: 'Powertools', measured: theirs[figure] },
    });
    comparisons.push(
      { ...compare('messages/s', 'rate'), target: { atLeast } },
      { ...compare('messages/s on dynoxide', 'storedRate'), target: { atLeast } },
      compare('µs of CPU a message', 'cpu'),
      compare('calls a message', 'calls'),
      compare('write units a message', 'writeUnits'),
    );
  }
  return comparisons;
}

/** The files that a cold start parses: the entry, and all that it imports statically. */
async function loadedKiB({ folder }: Contender): Promise<number> {
  const files = new Set(['index.mjs']);
  let bytes = 0;
  for (const file of files) {
    const text = await readFile(join(folder, file), 'latin1');
    bytes += text.length;
    for (const [, imported] of text.matchAll(/(?:from|import)"\.\/([^"]+\.mjs)"/g)) files.add(imported);
  }
  return bytes / 1_024;
}

async function coldStart(ours: Contender, theirs: Contender): Promise<Comparison[]> {
  const times: number[][] = [[], []];
  for (let start = 0; start < COLD_STARTS; start++) {
    for (const [side, contender] of [ours, theirs].entries()) times[side].push((await drive(contender, [])).importMs);
  }
  const compare = (work: string, unit: string, [measured, other]: number[]) => ({
    work,
    unit,
    measured,
    against: { name: 'Powertools', measured: other },
    target: { atMost: 1 },
  });
  return [
    compare(
      'Consumer, cold import',
      'ms',
      times.map((side) => side.sort((a, b) => a - b)[COLD_STARTS >> 1]),
    ),
    compare('Consumer, code loaded at a cold start', 'KiB', [await loadedKiB(ours), await loadedKiB(theirs)]),
  ];
}

async function scaling(contender: Contender): Promise<Comparison[]> {
  const cpu = async (messages: number, users: number) =>
    (await consume(contender, topology, { messages, users, delayMs: 0, warmUp: 3_000, start: startSink })).cpu;
  const against = { name: `${MESSAGES} keys, 100 rows`, measured: await cpu(MESSAGES, 100) };
  const work = 'Consumer, ten times the messages, keys and rows';
  return [
    { work, unit: 'µs of CPU a message', measured: await cpu(10 * MESSAGES, 1_000), against, target: { atMost: 1.2 } },
  ];
}
