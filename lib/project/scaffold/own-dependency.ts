import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packageRoot } from '../package-root.ts';
import { runNpm } from './npm.ts';

/**
 * How a new project depends on this very copy of Splashdown: by the URL that it came from, or else as a tarball in
 * the project. Never by version, which would fetch whatever has that name on npm.
 */
export async function ownDependency(root: string): Promise<string> {
  const source = await installedFrom();
  if (source && /^(git\+\w+|git|https?):/.test(source)) return source;
  const vendor = join(root, 'vendor');
  await mkdir(vendor);
  await runNpm('pack', packageRoot, { npm_config_pack_destination: vendor });
  return `file:vendor/${(await readdir(vendor))[0]}`;
}

/** npm's record of the install. For git, it names the commit. */
async function installedFrom(): Promise<string | undefined> {
  const record = join(packageRoot, '..', '.package-lock.json');
  if (!existsSync(record)) return undefined;
  return JSON.parse(await readFile(record, 'utf8')).packages?.['node_modules/splashdown']?.resolved;
}
