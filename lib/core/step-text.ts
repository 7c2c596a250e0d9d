import type { StoredStep } from './steps.ts';

/** A step's state in words, for the command line and the console. */
export function stepStatus({ doneAt, problem, calls }: Pick<StoredStep, 'doneAt' | 'problem' | 'calls'>): string {
  const state = doneAt !== undefined ? 'done' : problem ? 'returned, not stored' : 'unknown';
  return calls > 1 ? `${state}, ${calls} calls` : state;
}

/** What sets a step apart from a handler's own that a replay would find. */
export function stepRemark(step: Pick<StoredStep, 'of' | 'cleared' | 'messageId'> & { ofOtherBody?: boolean }): string {
  const role = step.of === 'compensate' ? 'of the compensation' : step.cleared && 'compensated';
  return [role, step.ofOtherBody && `with another body, of message ${step.messageId}`].filter(Boolean).join(', ');
}
