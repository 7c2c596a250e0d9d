import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packageRoot } from '../package-root.ts';

/** A new project's package.json. Its other packages have the versions that Splashdown itself is tested with. */
export function projectManifest(root: string, splashdown: string): object {
  const own = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
  const versions = (...names: string[]): Record<string, string> =>
    Object.fromEntries(names.map((name) => [name, own.dependencies[name] ?? own.devDependencies[name]]));
  return {
    name: basename(root)
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-'),
    private: true,
    type: 'module',
    engines: own.engines,
    // Unlike npx, a script never turns to the registry when the program is not installed.
    scripts: {
      splashdown: 'splashdown',
      test: 'vitest run',
      lint: 'biome lint',
      typecheck: 'tsc',
      synth: 'cdk synth --quiet',
    },
    dependencies: { ...versions('@aws-sdk/client-dynamodb', '@aws-sdk/lib-dynamodb'), splashdown, ...versions('zod') },
    devDependencies: versions(
      '@biomejs/biome',
      '@types/node',
      'aws-cdk',
      'aws-cdk-lib',
      'constructs',
      'tsx',
      'typescript',
      'vitest',
    ),
  };
}
