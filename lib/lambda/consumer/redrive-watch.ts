import type { Clock } from '../../core/clock.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import type { GroupQueues } from '../../store/group-queues.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/**
 * While an ordered group's function cannot run, SQS redrives messages that never took their gate. Nothing holds their
 * successors back until the drain has parked them. So after any break in its work, an instance lets the DLQ empty.
 */
export interface RedriveWatch {
  mustWait(): Promise<boolean>;
  noteFailure(): void;
}

/** One dead letter that the drain cannot store must not stop the group. */
const LONGEST_WAIT_MS = 5 * MINUTE_MS;

export function createRedriveWatch(queues: GroupQueues, clock: Clock, { queue }: GroupTopology): RedriveWatch {
  let workedAt = Number.NEGATIVE_INFINITY;
  let waitingSince: number | undefined;
  return {
    async mustWait() {
      const now = clock.now();
      if (now - workedAt > queue.visibilityTimeout * SECOND_MS) {
        waitingSince ??= now;
        const isEmpty = await queues.isEmpty('deadLetterQueue').catch(() => false);
        if (!isEmpty && now - waitingSince < LONGEST_WAIT_MS) return true;
      }
      waitingSince = undefined;
      workedAt = now;
      return false;
    },
    noteFailure() {
      workedAt = Number.NEGATIVE_INFINITY;
    },
  };
}
