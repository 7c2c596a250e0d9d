import { type ChildProcess, fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { packageRoot } from '../../lib/project/package-root.ts';
import type { SimulateOptions, Simulation } from './simulate.ts';

/** A safeguard to take out of the product, to show that the checker notices. */
export interface Mutation {
  name: string;
  file: string;
  find: string;
  replace: string;
}

export type Simulator = ReturnType<typeof startSimulator>;

/** Bundles the simulation, and gives the file. */
export async function bundleSimulation(mutation?: Mutation): Promise<string> {
  // Several checkouts may share one node_modules.
  const checkout = createHash('md5').update(packageRoot).digest('hex').slice(0, 8);
  const outfile = join(packageRoot, 'node_modules/.cache/simulation', checkout, `${mutation?.name ?? 'whole'}.mjs`);
  const mutate = async ({ path }) => {
    if (!mutation || path !== join(packageRoot, mutation.file)) return undefined;
    const source = await readFile(path, 'utf8');
    if (!source.includes(mutation.find)) throw new Error(`${mutation.file} no longer has: ${mutation.find}`);
    return { contents: source.replace(mutation.find, mutation.replace), loader: 'ts' };
  };
  await build({
    entryPoints: [join(packageRoot, 'test/simulation/main.ts')],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    plugins: [{ name: 'mutation', setup: ({ onLoad }) => onLoad({ filter: /\.ts$/ }, mutate) }],
  });
  return outfile;
}

/** A process that runs one seed at a time. If a seed ends it, the next seed gets a new one. */
export function startSimulator(bundle: string) {
  let child: ChildProcess | undefined;
  return {
    run: (seed: number, options: SimulateOptions = {}) =>
      new Promise<Simulation>((resolve, reject) => {
        // Most of a run's garbage is promises, which a larger young generation frees at no cost.
        if (!child?.connected) child = fork(bundle, { execArgv: ['--no-warnings', '--max-semi-space-size=64'] });
        const running = child;
        const onExit = () => reject(new Error(`Seed ${seed} ended its process.`));
        running.once('exit', onExit).once('message', (result) => {
          running.off('exit', onExit);
          resolve(result as Simulation);
        });
        running.send({ seed, options });
      }),
    stop: () => void (child?.connected && child.disconnect()),
  };
}
