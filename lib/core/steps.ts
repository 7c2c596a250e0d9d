import type { KeyedJob, Purpose } from './job.ts';

/**
 * One step of a key, as its marker holds it.
 *
 *   (none) ─▶ unknown ─▶ done      written before the call, and after it has returned
 *              │  ▲
 *              └──┘                a later run calls it again, with the same step key
 *
 * A finished compensation clears all of them. They stay for people to read, and no run finds them.
 */
export interface StoredStep {
  name: string;
  /** A compensation's steps are its own, whatever their names. */
  of: Purpose;
  idempotencyKey: string;
  /** When the first call began. */
  begunAt: number;
  calls: number;
  /** The message of the latest call. */
  messageId: string;
  bodyDigest: string;
  doneAt?: number;
  /** JSON. A step that returned nothing has none. */
  result?: string;
  /** The call returned, and this is why its result could not be stored. */
  problem?: string;
  /** It was taken inside another step, whose stored result stands for it. */
  nested?: true;
  cleared?: true;
}

/**
 * `handle` and `compensate` have this much each. Every write of the marker pays for all of it, and with a round that
 * was cleared it still leaves a transaction of 4 MiB room for what `tx` accepts.
 */
export const STEP_LIMITS = { steps: 50, nameLength: 100, resultBytes: 16 * 1_024, allBytes: 32 * 1_024 };

/** The error of a replay that was turned away because its key's compensation has to finish first. */
export const COMPENSATION_UNFINISHED = 'CompensationUnfinished';

/** The error of a message that was turned away because its key's steps ran with another payload. */
export const OTHER_PAYLOAD = 'StepsOfOtherPayload';

/** The error of a message that was turned away because its key's steps are those of a message that was given up. */
export const OF_GIVEN_UP = 'StepsOfGivenUpMessage';

/** The steps that a run of `handle` or `compensate` finds. The handler's are those that nothing has made up for. */
export function standingSteps(steps: StoredStep[] | undefined, of: Purpose = 'handle'): StoredStep[] {
  return steps?.filter((step) => step.of === of && !step.cleared) ?? [];
}

/** Puts a step in the place of its earlier state. Without `next`, it removes the step. */
export function withStep(
  steps: StoredStep[] = [],
  idempotencyKey: string,
  next: StoredStep | undefined,
): StoredStep[] | undefined {
  const at = steps.findIndex((step) => step.idempotencyKey === idempotencyKey);
  const all = steps.toSpliced(at < 0 ? steps.length : at, 1, ...(next ? [next] : []));
  return all.length > 0 ? all : undefined;
}

export function begunStep(
  { purpose, envelope: { messageId, bodyDigest } }: KeyedJob,
  step: Pick<StoredStep, 'name' | 'idempotencyKey' | 'nested'>,
  earlier: StoredStep | undefined,
  now: number,
): StoredStep {
  const { begunAt = now, calls = 0 } = earlier ?? {};
  return { ...step, of: purpose, begunAt, calls: calls + 1, messageId, bodyDigest };
}

/** Why a result does not fit beside those of the other steps, if it does not. */
export function whyTooLarge(result: string | undefined, others: StoredStep[]): string | undefined {
  const { resultBytes, allBytes } = STEP_LIMITS;
  const bytes = Buffer.byteLength(result ?? '');
  const all = others.reduce((sum, other) => sum + Buffer.byteLength(other.result ?? ''), bytes);
  const wayOut = 'Return only what later code needs, such as an ID.';
  if (bytes > resultBytes) return `result has ${bytes} bytes as JSON, but a step may have ${resultBytes}. ${wayOut}`;
  return all > allBytes
    ? `result brings the steps to ${all} bytes, but they may have ${allBytes}. ${wayOut}`
    : undefined;
}

/**
 * The handler's steps that a commit has nothing to show for: all of them if its writes were skipped, and otherwise
 * those that its run did not ask for.
 */
export function unusedSteps(
  steps: StoredStep[],
  asked: ReadonlySet<string> | undefined,
  skipped: boolean,
): string[] | undefined {
  const unused = standingSteps(steps).filter(({ name, nested }) => skipped || !(nested || asked?.has(name)));
  return unused.length > 0 ? unused.map(({ name }) => name) : undefined;
}

export const namesOf = (steps: (StoredStep | string)[]): string =>
  steps.map((step) => JSON.stringify(typeof step === 'string' ? step : step.name)).join(', ');
