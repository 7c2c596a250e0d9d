import { DAY_MS, type Duration, MINUTE_MS, SECOND_MS, toSeconds } from '../core/duration.ts';
import { InputError } from '../core/errors.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { passOn, scheduleInput } from './flow.ts';
import type { InputMessage } from './input-message.ts';
import { withLeftovers } from './leftovers.ts';
import type { LocalProject } from './local-project.ts';
import { type Rows, startingRows } from './local-topology.ts';
import { createLoopGuard, defaultLoopLimit } from './loop-guard.ts';
import { startPipeline } from './pipeline.ts';
import { readState, readTables } from './pipeline-contents.ts';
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
  loopLimit?: number;
  /** Whether the report says who did what and when. */
  isFlow: boolean;
  /** Epoch milliseconds, on a minute. The default is the current one. */
  start?: number;
}

/** Time enough for a day's outage and the recovery, on top of a group's retries. */
const SPARE_MS = 1.25 * DAY_MS;

/** Sends the messages to the project's groups, and runs on a virtual clock until nothing is left to do. */
export async function invokeGroups(
  { settings, topology, consumers, contested }: LocalProject,
  messages: readonly InputMessage[],
  { write, rows, secrets, limit, loopLimit, isFlow, start }: InvokeSetting,
): Promise<FinishedRun> {
  if (contested.length > 0) {
    throw new InputError(
      `These groups set ${contested.join(', ')} differently, but a flow runs in one process. Choose one value: in the shell, or with "environment" in a test.`,
    );
  }
  // The supervisor runs on the minute, so starting on one makes every run the same.
  const clock = createVirtualClock(start ?? Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS);
  const { journal, hooks, finish } = startRecording(topology, clock, isFlow);
  const loops = createLoopGuard(loopLimit ?? defaultLoopLimit(messages.length));
  const pipeline = await startPipeline({
    ...hooks,
    topology,
    consumers,
    clock,
    write,
    publish: passOn(journal, loops),
    rows: { ...startingRows(settings), ...rows },
    secrets: { ...settings.local.secrets, ...secrets },
  });
  try {
    const { stage } = pipeline;
    const rowsBefore = await readTables(stage);
    const arrivals = scheduleInput(stage, journal, messages);
    // A limit that the user gave counts from the start, whatever is due later.
    const [limitMs, freeWaits] = limit
      ? [toSeconds(limit) * SECOND_MS, 0]
      : [topology.groups.reduce((sum, group) => sum + retriesMs(group), SPARE_MS), Number.POSITIVE_INFINITY];
    const idle = await withLeftovers(stage.stores.log, () =>
      runUntilIdle(pipeline, clock, limitMs, freeWaits, { ...arrivals, check: loops.check }),
    );
    journal.close((await readState(stage)).held);
    for (const entry of journal.entries) entry.key ??= entry.held?.key;
    return await finish(pipeline, rowsBefore, idle);
  } finally {
    await pipeline.stop();
  }
}

const retriesMs = ({ retryDelays }: GroupTopology): number =>
  retryDelays.reduce((sum, delay) => sum + delay * SECOND_MS, 0);
