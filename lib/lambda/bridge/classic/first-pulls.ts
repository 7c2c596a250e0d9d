import pLimit from 'p-limit';

const AT_ONCE = 4;

/**
 * Lets a master's queues start a few at a time. Nothing tells a body's size before it has arrived, so each first pull
 * goes by the one before it. Otherwise all would download at once, whatever the byte budget says.
 */
export interface FirstPulls {
  inTurn<T>(work: () => Promise<T>): Promise<T>;
  /** `expected` is never 0, so that the pull does not keep its turn through a long poll. */
  pull<Batch extends { bytes: number } | undefined>(pull: (expected: number) => Promise<Batch>): Promise<Batch>;
}

export function createFirstPulls(): FirstPulls {
  const inTurn = pLimit(AT_ONCE);
  let expected = 1;
  return {
    inTurn,
    pull: (pull) =>
      inTurn(async () => {
        const batch = await pull(expected);
        expected = batch?.bytes || expected;
        return batch;
      }),
  };
}
