import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { type ProcessOptions, type RunningProcess, startProcess } from './processes.ts';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
/** The project of the library's tests. They never use the example shop, which users delete. */
export const TEST_PROJECT = join(CHECKOUT, 'test/support/project');
const BIN = join(CHECKOUT, 'bin/splashdown.js');

export interface RunOptions {
  /** The default is the tests' project for `splashdown`, and the checkout for any other command. */
  cwd?: string;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** Standard input. */
  input?: string | Uint8Array;
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

export async function runCommand(command: string, args: string[], options: RunOptions = {}): Promise<Finished> {
  const child = spawn(command, args, { cwd: options.cwd ?? CHECKOUT, env: { ...process.env, ...options.env } });
  // A command that refuses its input stops reading it.
  child.stdin.on('error', () => undefined).end(options.input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** Runs `splashdown` to its end, as a user's shell would. */
export function runCli(args: string[], options?: RunOptions): Promise<Finished> {
  return runCommand(process.execPath, [BIN, ...args], { cwd: TEST_PROJECT, ...options });
}

/** Starts a command that keeps running, such as `dev`. The caller ends it. */
export function startCli(args: string[], options: ProcessOptions): Promise<RunningProcess> {
  return startProcess(process.execPath, [BIN, ...args], { cwd: TEST_PROJECT, ...options });
}

/** A folder with these files, removed when the test ends. Its consumers can import `splashdown` and `zod`. */
export async function temporaryFolder(files: Record<string, string | Uint8Array> = {}): Promise<string> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'splashdown-test-')));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
  return folder;
}
