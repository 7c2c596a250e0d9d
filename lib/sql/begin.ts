import { SECOND_MS } from '../core/duration.ts';
import { DependencyError } from '../core/errors.ts';
import type { Driver, Session } from './driver.ts';

/** A pool that was frozen with its function can be full of connections that the server has closed. */
const STALE_CONNECTIONS = 20;
/** Others get no answer at all, after a failover or once a NAT has forgotten them. Each costs a wait. */
const SILENT_CONNECTIONS = 5;
/** For a statement that waits for no lock and no disk. */
const PROMPT_MS = 2 * SECOND_MS;

class Silence extends Error {}

/** Takes connections from the pool until one begins a transaction. */
export async function begin<Connection>(driver: Driver<Connection>, signal: AbortSignal): Promise<Session<Connection>> {
  for (let stale = 0, silent = 0; ; stale++) {
    const session = await connect(driver, signal);
    try {
      await untilAborted(promptly(session.begin()), signal);
      return session;
    } catch (error) {
      session.destroy();
      if (error instanceof Silence) silent++;
      if (signal.aborted || stale === STALE_CONNECTIONS || silent === SILENT_CONNECTIONS)
        throw outage(`${driver.name} began no transaction`, error);
    }
  }
}

export function connect<Connection>(driver: Driver<Connection>, signal: AbortSignal): Promise<Session<Connection>> {
  const connecting = driver.connect();
  return untilAborted(connecting, signal).catch((error) => {
    connecting.then((late) => late.release()).catch(() => undefined);
    throw outage(`${driver.name} gave no connection`, error);
  });
}

export function outage(what: string, cause: unknown): DependencyError {
  const { message, code } = Object(cause) as Error & { code?: string };
  return new DependencyError(`${what} (${message || code}).`, { cause });
}

export function promptly<T>(step: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new Silence(`no answer in ${PROMPT_MS / SECOND_MS} s`));
    // After a busy stretch, timers run before the answers that came meanwhile are read.
    const timer = setTimeout(() => setImmediate(giveUp), PROMPT_MS);
    step.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Neither driver takes a signal. */
export function untilAborted<T>(step: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    step.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
