import { reportError } from '../../core/error-report.ts';
import { oldestAge } from '../../lambda/relay/due-rows.ts';
import { createRowStore } from '../../store/outbox/row-store.ts';
import { overview } from '../overview.ts';
import type { GroupOverview } from '../results.ts';
import type { Stage } from '../stage.ts';
import { type CloudWatchView, readCloudWatch } from './cloudwatch.ts';

/** What SQS and DynamoDB hold now. */
export interface Stored {
  groups: GroupOverview[];
  /** In seconds. */
  outboxAge: number;
}

/** What `status` prints and `metrics` serves. A local run has no CloudWatch. */
export interface Snapshot extends Stored {
  cloudWatch?: CloudWatchView | { error: string };
}

export async function readStored(stage: Stage): Promise<Stored> {
  const { table, clock } = stage.stores;
  const [groups, outboxAge] = await Promise.all([overview(stage), oldestAge({ rows: createRowStore(table), clock })]);
  return { groups, outboxAge };
}

/** CloudWatch's failure is part of the snapshot, since the rest is still worth seeing. */
export function readRecent({ topology, platform }: Stage): Promise<Snapshot['cloudWatch']> {
  return readCloudWatch(topology, platform).catch((error) => ({ error: reportError(error).message }));
}

export function viewOf({ cloudWatch }: Snapshot): CloudWatchView | undefined {
  return cloudWatch && 'error' in cloudWatch ? undefined : cloudWatch;
}

/** Every message that was given up and is not settled, as RocketMQ's `%DLQ%` topic would hold it. */
export function deadLettersOf({ open, replaying, deadLetterQueue }: GroupOverview): number {
  return open.count + replaying.count + deadLetterQueue;
}
