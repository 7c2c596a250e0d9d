import { DAY_MS, type Duration, MINUTE_MS, SECOND_MS, toSeconds } from '../core/duration.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { InputMessage } from './input-message.ts';
import { withLeftovers } from './leftovers.ts';
import type { LocalProject } from './local-project.ts';
import { type Rows, startingRows } from './local-topology.ts';
import { startPipeline } from './pipeline.ts';
import { readState, readTables } from './pipeline-contents.ts';
import { enqueue, subscribes, toBrokerMessage } from './pipeline-input.ts';
import { runUntilIdle } from './pipeline-run.ts';
import { type FinishedRun, startRecording } from './run-report.ts';
import { createVirtualClock } from './virtual-clock.ts';

export interface InvokeSetting {
  write(line: string): void;
  /** By table, instead of those in the settings. */
  rows?: Rows;
  secrets?: Record<string, string>;
  /** The virtual time after which a run that still has work is stopped. */
  limit?: Duration;
}

/** Time enough for a day's outage and the recovery, on top of the group's retries. */
const SPARE_MS = 1.25 * DAY_MS;

/** Queues the messages for the project's one group, and runs on a virtual clock until nothing is left to do. */
export async function invokeGroup(
  { settings, topology, consumers }: LocalProject,
  messages: readonly InputMessage[],
  { write, rows, secrets, limit }: InvokeSetting,
): Promise<FinishedRun> {
  const group = topology.groups[0] as GroupTopology;
  // The supervisor runs on the minute, so starting on one makes every run the same.
  const clock = createVirtualClock(Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS);
  const { journal, hooks, finish } = startRecording(topology, clock);
  const pipeline = await startPipeline({
    ...hooks,
    topology,
    consumers,
    clock,
    write,
    rows: { ...startingRows(settings), ...rows },
    secrets: { ...settings.local.secrets, ...secrets },
  });
  try {
    const { stage } = pipeline;
    const rowsBefore = await readTables(stage);
    for (const { orderKey, topic = group.subscriptions[0]?.topic ?? '', ...rest } of messages) {
      const message = toBrokerMessage(stage, { ...rest, topic, messageGroup: orderKey });
      const envelope = subscribes(group, message) ? await enqueue(stage, group, message, orderKey) : undefined;
      journal.add({ group: group.group, id: envelope?.id, tag: message.tag });
    }
    const retriesMs = group.retryDelays.reduce((sum, delay) => sum + delay * SECOND_MS, 0);
    const limitMs = limit ? toSeconds(limit) * SECOND_MS : retriesMs + SPARE_MS;
    // A limit that the user gave counts the waits for timed messages too.
    const freeWaits = limit ? 0 : undefined;
    const idle = await withLeftovers(stage.stores.log, () => runUntilIdle(pipeline, clock, limitMs, freeWaits));
    journal.close((await readState(stage)).held);
    for (const entry of journal.entries) entry.key ??= entry.held?.key;
    return await finish(pipeline, rowsBefore, idle);
  } finally {
    await pipeline.stop();
  }
}
