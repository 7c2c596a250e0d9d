import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { isListening } from './ports.ts';

export interface ProcessOptions {
  /** A loopback port that it listens on, a pattern in its output, or a check. Without it, starting is enough. */
  ready?: number | RegExp | (() => boolean | Promise<boolean>);
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  timeoutMs?: number;
}

export interface RunningProcess {
  pid: number;
  /** The end of its standard output and error. */
  output(): string;
  /** Writes to its standard input. */
  write(text: string): void;
  /** Its exit code, or null if a signal ended it. */
  exited: Promise<number | null>;
  /** Signals it and its children, by default with SIGKILL, and waits for its end. */
  kill(signal?: NodeJS.Signals): Promise<void>;
}

const KEPT_CHARACTERS = 1_000_000;

export async function startProcess(
  command: string,
  args: string[],
  { ready = () => true, env, cwd, timeoutMs = 120_000 }: ProcessOptions = {},
): Promise<RunningProcess> {
  // In a process group of its own, so that a script and what it started end together.
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, detached: true, stdio: 'pipe' });
  await new Promise((resolve, reject) => child.once('spawn', resolve).once('error', reject));
  const pid = child.pid as number;
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output = (output + text).slice(-KEPT_CHARACTERS);
    });
  }

  let ended = false;
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      if (!ended) process.kill(-pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  };
  const killOnExit = (): void => signalGroup('SIGKILL');
  process.once('exit', killOnExit);
  const exited = new Promise<number | null>((resolve) =>
    child.once('close', (code) => {
      ended = true;
      process.off('exit', killOnExit);
      resolve(code);
    }),
  );
  const kill = async (signal: NodeJS.Signals = 'SIGKILL'): Promise<void> => {
    signalGroup(signal);
    await exited;
  };

  const isReady = (): boolean | Promise<boolean> => {
    if (typeof ready === 'number') return isListening(ready);
    return ready instanceof RegExp ? ready.test(output) : ready();
  };
  const deadline = Date.now() + timeoutMs;
  while (!(await isReady())) {
    if (ended || Date.now() > deadline) {
      const cause = ended ? 'ended before it was ready' : `was not ready after ${timeoutMs} ms`;
      await kill();
      throw new Error(`${command} ${cause}:\n${output.slice(-4_000)}`);
    }
    await sleep(50);
  }
  // A write to a process that has ended fails; `exited` tells of that.
  child.stdin.on('error', () => {});
  return { pid, output: () => output, write: (text) => void child.stdin.write(text), exited, kill };
}
