import { join, resolve } from 'node:path';
import { table } from '../../../lib/cli/terminal.ts';
import { type Comparison, figure } from '../benchmark.ts';
import { type Arena, bundleFolder, type Contestant, type Protocol, peer, splashdown } from './contestants.ts';
import { type Figures, measure } from './measure.ts';
import { explainProfile } from './profile.ts';

/** Each reads the topic ORDERS as the consumer group of this name. */
export const RACERS = {
  classic: 'Splashdown, classic',
  java: 'Hand-tuned Java',
  'camel-single': 'Camel, single sends',
  'camel-batched': 'Camel, batches',
  grpc: 'Splashdown, gRPC',
};
export type Racer = keyof typeof RACERS;
export type Results = Partial<Record<Racer, Figures>>;

const topic = 'ORDERS';
const isOurs = (racer: Racer): racer is Protocol => racer === 'classic' || racer === 'grpc';

function build(arena: Arena, group: Racer, flags: string[]): Promise<Contestant> {
  if (isOurs(group)) return splashdown(arena, group, { groups: [group], topic, flags });
  if (group === 'java') return peer(arena, 'hand-tuned', { group, topic });
  return peer(arena, 'camel', { group, topic, args: [group.replace('camel-', '')] });
}

/** Runs them one after another on the same messages, and prints their figures. With `profiles`, ours are profiled. */
export async function race(arena: Arena, racers: Racer[], count: number, profiles?: string): Promise<Results> {
  // Otherwise the first on each protocol would meet a broker and a sink that are still compiling.
  for (const protocol of new Set(racers.map((racer): Protocol => (racer === 'grpc' ? racer : 'classic')))) {
    const warmer = await splashdown(arena, protocol, { groups: [`warm-${protocol}`], topic });
    await measure(warmer, arena.sink, Math.ceil(count / 2), { anyMessages: true });
  }

  const results: Results = {};
  for (const racer of racers) {
    console.error(`  ${RACERS[racer]}…`);
    const [folder, file] = [profiles && isOurs(racer) && resolve(profiles), `${racer}.cpuprofile`];
    const flags = folder ? ['--cpu-prof', `--cpu-prof-dir=${folder}`, `--cpu-prof-name=${file}`] : [];
    results[racer] = await measure(await build(arena, racer, flags), arena.sink, count);
    if (folder) console.error(explainProfile(join(folder, file), bundleFolder(arena)).join('\n'));
  }

  console.error([tableOf(results), `Each delivered all ${count.toLocaleString('en')} messages.\n`].join('\n'));
  return results;
}

const COLUMNS: Record<keyof Figures, string> = {
  cpuMicroseconds: 'CPU µs',
  lastThirdCpuMicroseconds: 'Last third',
  overallCpuMicroseconds: 'With start',
  perSecond: 'Messages/s',
  peakMebibytes: 'Peak MiB',
  perCall: 'In a call',
  firstMessageMs: 'First, ms',
  duplicates: 'Duplicates',
};

function tableOf(results: Results): string {
  const rows = Object.entries(results).map(([racer, figures]) => [
    RACERS[racer],
    ...Object.keys(COLUMNS).map((column) => figure(figures[column])),
  ]);
  return table(['Bridge', ...Object.values(COLUMNS)], rows);
}

/** Those of the comparisons with the peers for which both sides ran. */
export function againstPeers(results: Results): Comparison[] {
  const speedOf = (racer: Racer) => results[racer]?.perSecond ?? 0;
  const camel = speedOf('camel-single') > speedOf('camel-batched') ? 'camel-single' : 'camel-batched';
  const contests = [
    { what: 'CPU', unit: 'µs a message', of: 'cpuMicroseconds', rival: 'java', target: { atMost: 1 } },
    { what: 'speed', unit: 'messages/s', of: 'perSecond', rival: camel, target: { atLeast: 3 } },
    { what: 'peak memory', unit: 'MiB', of: 'peakMebibytes', rival: 'java', target: { atMost: 0.5 } },
  ] as const;
  return (['classic', 'grpc'] as const).flatMap((protocol) =>
    contests.flatMap(({ what, unit, of, rival, target }) => {
      const [ours, theirs] = [results[protocol], results[rival]];
      if (!ours || !theirs) return [];
      return {
        work: `${RACERS[protocol]}: ${what}`,
        unit,
        measured: ours[of],
        against: { name: RACERS[rival], measured: theirs[of] },
        target: protocol === 'classic' ? target : undefined,
      };
    }),
  );
}
