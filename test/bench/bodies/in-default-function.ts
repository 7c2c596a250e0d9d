import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const SCRIPT = fileURLToPath(new URL('read-heavy-body.ts', import.meta.url));
/** What Lambda gives a function of 512 MB. */
const HEAP = ['--max-semi-space-size=25', '--max-old-space-size=460'];

export interface HeavyReading {
  bytes: number;
  /** Added memory in bytes: at its highest, garbage included, and what the payload keeps. */
  peak: number;
  kept: number;
  ticket?: string;
}

/** Reads one of HEAVY_BODIES. It rejects if the heap runs out. */
export async function readInDefaultFunction(name: string): Promise<HeavyReading> {
  const flags = [...HEAP, '--expose-gc', '--import', 'tsx'];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, SCRIPT, name]);
  return JSON.parse(stdout);
}
