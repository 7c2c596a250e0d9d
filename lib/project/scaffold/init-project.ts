import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { packageRoot } from '../package-root.ts';
import { runNpm } from './npm.ts';
import { ownDependency } from './own-dependency.ts';
import { projectManifest } from './project-manifest.ts';

const COPIED = [
  'splashdown.config.ts',
  'cdk.json',
  'bin/app.ts',
  'functions/consumers',
  'functions/producers',
  'functions/shop',
  '.github/workflows/deploy.yml',
];

/** From the package to the project. npm would not pack a file named .gitignore. */
const MOVED = {
  'test/example': 'test',
  'templates/README.md': 'README.md',
  'templates/biome.template.json': 'biome.json',
  'templates/forgotten-await.grit': 'forgotten-await.grit',
  'templates/gitignore': '.gitignore',
  'templates/tsconfig.template.json': 'tsconfig.json',
  'templates/vitest.config.template': 'vitest.config.ts',
};

export async function initProject(dir: string, install: boolean): Promise<void> {
  const root = resolve(dir);
  await refuseOccupied(dir);
  await mkdir(root, { recursive: true });
  await writeProject(root, await ownDependency(root));
  if (!install) return;
  await runNpm('install --no-audit --no-fund', root).catch(() => {
    throw new Error(`The project is in ${dir}, but npm install failed. Run it there again.`);
  });
}

/** `splashdown` is what its package.json says for that dependency. */
export async function writeProject(root: string, splashdown: string): Promise<void> {
  const manifest = projectManifest(root, splashdown);
  await writeFile(join(root, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  for (const path of COPIED) await cp(join(packageRoot, path), join(root, path), { recursive: true });
  for (const [from, to] of Object.entries(MOVED))
    await cp(join(packageRoot, from), join(root, to), { recursive: true });
}

async function refuseOccupied(dir: string): Promise<void> {
  if (!existsSync(dir)) return;
  const names = await readdir(dir).catch(() => undefined);
  if (names?.every((name) => name === '.git')) return;
  throw new InputError(`${dir} ${names ? 'is not empty' : 'is not a folder'}. Name a new folder.`);
}
