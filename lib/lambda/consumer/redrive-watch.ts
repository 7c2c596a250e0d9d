import type { SQSRecord } from 'aws-lambda';
import type { Clock } from '../../core/clock.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import type { GroupQueues } from '../../store/group-queues.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/**
 * While an ordered group's function cannot run, SQS redrives messages that never took their gate. Nothing holds their
 * successors back until the drain has parked them. So after any break in its work, an instance lets the DLQ empty.
 */
export interface RedriveWatch {
  mustWait(records: SQSRecord[]): Promise<boolean>;
  noteFailure(): void;
}

/** One dead letter that the drain cannot store must not stop the group. */
const LONGEST_WAIT_MS = 5 * MINUTE_MS;

export function createRedriveWatch(queues: GroupQueues, clock: Clock, { queue }: GroupTopology): RedriveWatch {
  const visibilityMs = queue.visibilityTimeout * SECOND_MS;
  let calledAt = Number.NEGATIVE_INFINITY;
  let brokeAt: number | undefined;

  /** It waited as long as a redrive takes, and came out so lately that the DLQ's count may not show that redrive yet. */
  function mayFollowRedrive({ attributes }: SQSRecord, now: number): boolean {
    const firstReceivedAt = Number(attributes.ApproximateFirstReceiveTimestamp);
    const waitedMs = firstReceivedAt - Number(attributes.SentTimestamp);
    return waitedMs >= (queue.maxReceiveCount * visibilityMs) / 2 && now - firstReceivedAt < MINUTE_MS;
  }

  return {
    async mustWait(records) {
      const now = clock.now();
      if (now - calledAt > Math.max(visibilityMs, MINUTE_MS)) brokeAt = now;
      calledAt = now;
      if (brokeAt === undefined || now - brokeAt >= LONGEST_WAIT_MS) return false;
      if (records.some((record) => mayFollowRedrive(record, now))) return true;
      if (!(await queues.isEmpty('deadLetterQueue').catch(() => false))) return true;
      brokeAt = undefined;
      return false;
    },
    noteFailure() {
      calledAt = Number.NEGATIVE_INFINITY;
    },
  };
}
