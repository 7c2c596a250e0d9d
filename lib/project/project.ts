import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { InputError } from '../core/errors.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { type Settings, settingsSchema } from '../topology/settings.ts';
import { SETTINGS_FILE } from '../topology/topology.ts';
import { validate } from '../topology/validation.ts';
import { importSource } from './import-source.ts';

export const CONSUMERS_FOLDER = 'functions/consumers';

export interface LoadedConsumer {
  /** Relative to the project's root, with forward slashes. */
  file: string;
  consumer: Consumer;
  /** The absolute paths of the file and of the user's files that it imports. */
  sources?: string[];
}

export interface Project {
  root: string;
  settings: Settings;
  consumers: LoadedConsumer[];
}

export interface ProjectOptions {
  /** Where the search for the settings starts. The default is the working directory. */
  root?: string;
  /** Consumer files to load instead of the project's own. They may lie anywhere, and are relative to `root`. */
  files?: readonly string[];
}

export async function loadProject({ root: start = process.cwd(), files }: ProjectOptions = {}): Promise<Project> {
  const root = findRoot(start);
  const paths = files?.map((file) => resolve(start, file)) ?? (await consumerFiles(root));
  const [settings, ...consumers] = await Promise.all([
    loadSettings(root),
    ...paths.map((path) => loadConsumer(root, path)),
  ]);
  return { root, settings, consumers };
}

/** The nearest folder, from `start` upwards, that holds the settings. */
export function findRoot(start: string = process.cwd()): string {
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    if (existsSync(join(folder, SETTINGS_FILE))) return folder;
    if (folder === dirname(folder)) break;
  }
  throw new InputError(
    `There is no ${SETTINGS_FILE} in ${start} or above it. Change to your project, or make one with "splashdown init DIR".`,
  );
}

/** The absolute paths of the project's consumer files. */
export async function consumerFiles(root: string): Promise<string[]> {
  const folder = join(root, CONSUMERS_FOLDER);
  const names = existsSync(folder) ? await readdir(folder) : [];
  return names
    .filter((name) => /^[^.].*(?<!\.(test|spec|d))\.ts$/.test(name))
    .sort()
    .map((name) => join(folder, name));
}

export async function loadConsumer(root: string, path: string): Promise<LoadedConsumer> {
  const file = relative(root, resolve(root, path)).replaceAll(sep, '/');
  if (!existsSync(resolve(root, file))) throw new InputError(`${path} does not exist. Check the consumer file's path.`);
  const { exported, sources } = await importSource(root, file);
  if (isConsumer(exported)) return { file, consumer: exported, sources };
  throw new InputError(
    `${file}: the default export is not a consumer. Write "export default consumer({ … }).on(…)", or keep shared code outside ${CONSUMERS_FOLDER}.`,
  );
}

async function loadSettings(root: string): Promise<Settings> {
  const { exported } = await importSource(root, SETTINGS_FILE);
  if (exported !== undefined) return validate(SETTINGS_FILE, settingsSchema, exported);
  throw new InputError(`${SETTINGS_FILE} has no default export. Write "export default defineConfig({ … })".`);
}

function isConsumer(value: unknown): value is Consumer {
  const { options, routes } = Object(value);
  return options instanceof Object && Array.isArray(routes);
}
