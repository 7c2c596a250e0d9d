import { AsyncLocalStorage } from 'node:async_hooks';
import { Unwritable } from '../../core/errors.ts';

interface Running {
  name: string;
  over: boolean;
  failed?: { error: unknown };
}

const steps = new AsyncLocalStorage<Running>();
const guardedWork = new AsyncLocalStorage<Running>();

/** What the code leaves behind, such as a pooled socket, no longer counts as inside it. */
async function runInside(storage: AsyncLocalStorage<Running>, name: string, code: () => unknown): Promise<unknown> {
  const running: Running = { name, over: false };
  try {
    const result = await storage.run(running, code);
    if (running.failed) throw running.failed.error;
    return result;
  } finally {
    running.over = true;
  }
}

function nameIn(storage: AsyncLocalStorage<Running>): string | undefined {
  const running = storage.getStore();
  return running?.over ? undefined : running?.name;
}

export const insideStep = (name: string, action: () => unknown): Promise<unknown> => runInside(steps, name, action);

export const insideGuard = (method: string, work: () => unknown): Promise<unknown> =>
  runInside(guardedWork, method, work);

/** An action that calls an entry's `fail` counts as one that threw. Its result would tell the next attempt that it worked. */
export function failCurrentStep(error: unknown): void {
  const step = steps.getStore();
  if (step) step.failed ??= { error };
}

/** The name of the step whose action is running here. */
export const currentStep = (): string | undefined => nameIn(steps);

/** A run that skips a step's action or the SQL guard's work would commit without the write. */
export function refuseIfSkippable(file: string, write: string): void {
  const [step, method] = [currentStep(), nameIn(guardedWork)];
  if (step !== undefined)
    throw new Unwritable(
      `${file}: ${write} is inside step("${step}"), which a later attempt skips. Return what it needs, and write after the step.`,
    );
  if (method !== undefined)
    throw new Unwritable(
      `${file}: ${write} is inside the work of ${method}, which a later run skips. Write after ${method}, whatever its result.`,
    );
}
