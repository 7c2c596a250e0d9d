import { AsyncLocalStorage } from 'node:async_hooks';
import { Unwritable } from '../../core/errors.ts';

const steps = new AsyncLocalStorage<{ name: string; over: boolean }>();

/** Runs a step's action. What it leaves behind, such as a pooled socket, no longer counts as inside it. */
export async function insideStep(name: string, action: () => unknown): Promise<unknown> {
  const step = { name, over: false };
  try {
    return await steps.run(step, action);
  } finally {
    step.over = true;
  }
}

/** A run that gets a step's stored result skips its action, and would commit without the write. */
export function refuseInsideStep(file: string, write: string): void {
  const step = steps.getStore();
  if (step && !step.over)
    throw new Unwritable(
      `${file}: ${write} is inside step("${step.name}"), which a later attempt skips. Return what it needs, and write after the step.`,
    );
}
