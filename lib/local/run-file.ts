import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { AwsClientConfig, Resources } from '../aws/platform.ts';
import { InputError } from '../core/errors.ts';
import type { Topology } from '../topology/topology.ts';

/** How other commands reach a `dev` or demo that is running in this project. */
export interface RunFile {
  pid: number;
  aws: Pick<AwsClientConfig, 'endpoint' | 'region' | 'credentials'>;
  resources: Resources;
  topology: Topology;
  /** Milliseconds that its clock is ahead, because it skipped waits. */
  clockAhead: number;
}

const pathIn = (root: string): string => join(root, '.splashdown', 'run.json');

/** The latest run to start is the one that is found. Returns what withdraws it. */
export function writeRunFile(root: string, run: Omit<RunFile, 'pid'>): () => void {
  const path = pathIn(root);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify({ pid: process.pid, ...run }));
  return () => {
    if (read(path)?.pid === process.pid) rmSync(path);
  };
}

export function readRunFile(root: string): RunFile {
  const run = read(pathIn(root));
  if (run && isAlive(run.pid)) return run;
  throw new InputError('Nothing is running locally in this project. Start "splashdown dev" in another terminal.');
}

function read(path: string): RunFile | undefined {
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
