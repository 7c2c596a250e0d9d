import { AsyncLocalStorage } from 'node:async_hooks';
import { Unwritable } from '../../core/errors.ts';

interface Running {
  name: string;
  over: boolean;
  failed?: { error: unknown };
}

const steps = new AsyncLocalStorage<Running>();

/** Runs a step's action. What it leaves behind, such as a pooled socket, no longer counts as inside it. */
export async function insideStep(name: string, action: () => unknown): Promise<unknown> {
  const step: Running = { name, over: false };
  try {
    const result = await steps.run(step, action);
    if (step.failed) throw step.failed.error;
    return result;
  } finally {
    step.over = true;
  }
}

/** An action that calls an entry's `fail` counts as one that threw. Its result would tell the next attempt that it worked. */
export function failCurrentStep(error: unknown): void {
  const step = steps.getStore();
  if (step) step.failed ??= { error };
}

/** The name of the step whose action is running here. */
export function currentStep(): string | undefined {
  const step = steps.getStore();
  return step?.over ? undefined : step?.name;
}

/** A run that gets a step's stored result skips its action, and would commit without the write. */
export function refuseInsideStep(file: string, write: string): void {
  const name = currentStep();
  if (name !== undefined)
    throw new Unwritable(
      `${file}: ${write} is inside step("${name}"), which a later attempt skips. Return what it needs, and write after the step.`,
    );
}
