import { randomUUID } from 'node:crypto';
import type { InvocationContext } from '../../../aws/platform.ts';
import { type Clock, WAIT_OVER } from '../../../core/clock.ts';
import { SECOND_MS, type Seconds } from '../../../core/duration.ts';
import { arn } from '../account.ts';
import { ServiceError } from '../reply.ts';
import { caller, createInstance, type Instance, never } from './instance.ts';

export const MAX_PAYLOAD_BYTES = 6 * 1_048_576;

// biome-ignore lint/suspicious/noExplicitAny: each function declares its own event, and how much of the context it reads
export type Handler = (event: any, context: any) => unknown;

export interface FunctionDefinition {
  timeout: Seconds;
  /** The cold start: called once for each new instance. */
  create(): Handler | Promise<Handler>;
  /** Told of each invocation that throws, crashes or times out, as Lambda's log would be. */
  onError?(error: unknown): void;
}

export interface Functions {
  /** Defining a name again replaces its code. Invocations under way finish with the old. */
  define(name: string, definition: FunctionDefinition): void;
  /** Resolves with the handler's result. Rejects if it throws, crashes or times out. */
  invoke(name: string, event: unknown): Promise<unknown>;
  /** Ends the instance of the function whose code calls it, as `process.exit` would. */
  crash(name: string): Promise<never>;
  /** Throws if there is no such function. */
  arnOf(name: string): string;
  /** Whether an invocation is under way. */
  isBusy(): boolean;
  stop(): void;
}

interface Worker {
  instance: Instance;
  handler?: Handler;
}

export function createFunctions(clock: Clock): Functions {
  const defined = new Map<string, FunctionDefinition & { idle: Worker[] }>();
  const alive = new Set<Instance>();
  let stopped = false;
  let underWay = 0;

  function named(name: string): FunctionDefinition & { idle: Worker[] } {
    const found = defined.get(name);
    if (!found) throw new ServiceError('ResourceNotFoundException', `Function not found: ${name}`, { status: 404 });
    return found;
  }

  function coldWorker(): Worker {
    const instance = createInstance();
    alive.add(instance);
    instance.life.addEventListener('abort', () => alive.delete(instance));
    return { instance };
  }

  function retire({ instance }: Worker): void {
    instance.kill(new Error('The instance was retired.'));
  }

  async function runOn(worker: Worker, name: string, definition: FunctionDefinition, event: unknown): Promise<unknown> {
    const { instance } = worker;
    const timeoutMs = definition.timeout * SECOND_MS;
    const context = contextOf(name, clock, clock.now() + timeoutMs);
    const ended = new AbortController();
    void clock.sleep(timeoutMs, ended.signal).then(() => {
      if (!ended.signal.aborted)
        instance.kill(death('Sandbox.Timedout', `${name} timed out after ${definition.timeout} s.`));
    });
    let onDeath = (): void => {};
    const died = new Promise<never>((_, reject) => {
      onDeath = () => reject(instance.life.reason);
    });
    instance.life.addEventListener('abort', onDeath);
    const result = instance.enter(async () => {
      worker.handler ??= await definition.create();
      return asJson(await worker.handler(asJson(event), context));
    });
    return Promise.race([died, result]).finally(() => {
      instance.life.removeEventListener('abort', onDeath);
      ended.abort(WAIT_OVER);
    });
  }

  return {
    define(name, definition) {
      defined.get(name)?.idle.forEach(retire);
      defined.set(name, { ...definition, idle: [] });
    },
    async invoke(name, event) {
      if (stopped) throw new Error('The embedded AWS has stopped.');
      const definition = named(name);
      let worker = definition.idle.pop();
      while (worker?.instance.life.aborted) worker = definition.idle.pop();
      worker ??= coldWorker();
      underWay++;
      try {
        return await runOn(worker, name, definition, event);
      } catch (error) {
        if (!stopped) definition.onError?.(error);
        throw error;
      } finally {
        underWay--;
        if (worker.handler && defined.get(name) === definition) definition.idle.push(worker);
        else retire(worker);
      }
    },
    crash(name) {
      const instance = caller();
      if (!instance) throw new Error(`${name} can crash only from within one of its invocations.`);
      instance.kill(death('Runtime.ExitError', `The process of ${name} exited.`));
      return never();
    },
    arnOf(name) {
      named(name);
      return arn('lambda', `function:${name}`);
    },
    isBusy: () => underWay > 0,
    stop() {
      stopped = true;
      for (const instance of alive) instance.kill(new Error('The embedded AWS has stopped.'));
    },
  };
}

function contextOf(name: string, clock: Clock, deadline: number): InvocationContext & Record<string, unknown> {
  return {
    functionName: name,
    functionVersion: '$LATEST',
    invokedFunctionArn: arn('lambda', `function:${name}`),
    awsRequestId: randomUUID(),
    getRemainingTimeInMillis: () => Math.max(0, deadline - clock.now()),
  };
}

function death(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}

/** Events and results cross a process boundary on Lambda. */
function asJson(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}
