import { DAY_MS, MINUTE_MS, SECOND_MS } from '../core/duration.ts';
import { gateState } from '../core/gate.ts';
import { SHARDS } from '../store/due.ts';
import { isTimed, shelfPartition } from '../store/outbox/outbox-row.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { Pipeline } from './pipeline.ts';
import { readDue } from './pipeline-contents.ts';
import type { VirtualClock } from './virtual-clock.ts';

const UNSENT = Array.from({ length: SHARDS }, (_, shard) => shelfPartition('unsent', shard));
const NEVER = Number.POSITIVE_INFINITY;
/** Longer than the ramp after a resume. */
const RAMP_MS = 6 * MINUTE_MS;
/** Short enough that the supervisor does not forget its latest probes. */
const LONGEST_SKIP_MS = 8 * MINUTE_MS;
/** A handler that always publishes another timed message must come to the limit too. */
const FREE_WAITS = 100;
/** Deployed, it is a minute. Someone at a terminal wants a pause to show sooner. */
const REAL_TIME_SCHEDULE_MS = 5 * SECOND_MS;

/** Invokes the scheduled functions once. False if one of them failed, which its log explains. */
async function runSchedules(pipeline: Pipeline): Promise<boolean> {
  const supervisor = pipeline.embedded.lambda.invoke(pipeline.stage.topology.supervisor.name, { gauges: false });
  return (await Promise.allSettled([supervisor, runRelay(pipeline)])).every(({ status }) => status === 'fulfilled');
}

async function runRelay({ embedded, stage }: Pipeline): Promise<void> {
  const hasRows = (await readDue(stage)).some(({ summary }) => !summary.chore);
  if (hasRows) await embedded.lambda.invoke(stage.topology.relay.name, {});
}

/** Delivers as things happen, until the signal aborts. */
export async function runInRealTime(pipeline: Pipeline, signal: AbortSignal): Promise<void> {
  const schedule = async (): Promise<void> => {
    while (!signal.aborted) {
      await runSchedules(pipeline);
      await pipeline.stage.platform.clock.sleep(REAL_TIME_SCHEDULE_MS, signal);
    }
  };
  await Promise.all([pipeline.embedded.lambda.run(signal), schedule()]);
}

/** Lets virtual time pass, with every minute's schedules. */
export async function runFor(pipeline: Pipeline, clock: VirtualClock, milliseconds: number): Promise<void> {
  const { lambda } = pipeline.embedded;
  const end = clock.now() + milliseconds;
  for (await lambda.settle(); clock.now() < end; await lambda.settle()) {
    const minute = minuteAfter(clock.now());
    clock.advanceTo(Math.min(lambda.nextDeliveryAt() ?? end, minute, end));
    if (clock.now() >= minute) await runSchedules(pipeline);
  }
}

/** Messages that come from outside as the run goes. */
export interface Arrivals {
  nextAt(): number | undefined;
  deliverDue(): Promise<void>;
  /** Throws if the run must not go on. */
  check(): void;
}

/**
 * Skips from one thing to do to the next, until all that is left waits for an operator. False if the limit came
 * first. Minutes in which the schedules would find nothing are left out, so hours of retries take no time.
 * Up to `freeWaits` times, the limit starts anew at a message that is due later.
 */
export async function runUntilIdle(
  pipeline: Pipeline,
  clock: VirtualClock,
  limitMs = 14 * DAY_MS,
  freeWaits = FREE_WAITS,
  arrivals?: Arrivals,
): Promise<boolean> {
  const { lambda } = pipeline.embedded;
  let end = clock.now() + limitMs;
  const waitedFor = new Set<number>();
  await arrivals?.deliverDue();
  // An operator may have done something since the last run, such as resuming a group.
  let scheduleWorks = await runSchedules(pipeline);
  for (;;) {
    await lambda.settle();
    arrivals?.check();
    const { queued, recovering, probed, timedAt = NEVER, sweepAt: choreAt = NEVER } = await workLeft(pipeline);
    const arrivalAt = arrivals?.nextAt() ?? NEVER;
    const dueAt = Math.min(timedAt, arrivalAt);
    if (!queued && choreAt === NEVER && dueAt === NEVER) return true;
    if (dueAt !== NEVER && waitedFor.add(dueAt).size <= freeWaits) end = Math.max(end, dueAt + limitMs);
    // The last scheduled run before a timed message is enough: it sends it, or sets the timer.
    const sweepAt = Math.min(choreAt, timedAt - MINUTE_MS + 1);
    const deliveryAt = lambda.nextDeliveryAt() ?? NEVER;
    const watchful = recovering || !scheduleWorks || (queued && deliveryAt === NEVER);
    const scheduleAt = minuteAfter(watchful ? clock.now() : Math.max(clock.now(), sweepAt - 1));
    const nextAt = Math.min(deliveryAt, scheduleAt, arrivalAt);
    if (nextAt > end) return false;
    clock.advanceTo(nextAt);
    if (probed && deliveryAt === NEVER) skipEmptyProbes(pipeline, clock, probed, Math.min(sweepAt, arrivalAt, end));
    await arrivals?.deliverDue();
    if (scheduleAt === nextAt) scheduleWorks = await runSchedules(pipeline);
  }
}

/** A breaker can stay open for a day, and in most of its minutes the probes would find the queue empty. */
function skipEmptyProbes({ embedded }: Pipeline, clock: VirtualClock, groups: GroupTopology[], until: number): void {
  const last = Math.min(until, clock.now() + LONGEST_SKIP_MS) - MINUTE_MS;
  while (clock.now() <= last && groups.every(({ queue }) => embedded.depth(queue.name).visible === 0))
    clock.advanceTo(clock.now() + MINUTE_MS);
}

/** A timed message is no work until it is due. */
export async function isIdle(pipeline: Pipeline): Promise<boolean> {
  const { queued, sweepAt } = await workLeft(pipeline);
  return !queued && sweepAt === undefined;
}

interface WorkLeft {
  queued: boolean;
  /** A breaker is open, or a group is ramping up. */
  recovering: boolean;
  /** The groups whose breakers are open, if probes are all that the supervisor has to do. */
  probed?: GroupTopology[];
  /** When the sweep next has something to do that can change anything. */
  sweepAt?: number;
  /** When the next timed message is due, of those that are not yet. */
  timedAt?: number;
}

async function workLeft({ embedded, stage }: Pipeline): Promise<WorkLeft> {
  const { topology, stores } = stage;
  const now = stores.clock.now();
  const states = await Promise.all(topology.groups.map(({ group }) => stores.groupStates.get(group)));
  const unpaused = topology.groups.filter((_, at) => !states[at]?.paused);
  const queues = [...unpaused.map(({ queue }) => queue), ...topology.groups.map((group) => group.deadLetterQueue)];
  const indexed = await readDue(stage);
  const isWaiting = ({ summary: { id = '' }, dueAt }: (typeof indexed)[number]): boolean => isTimed(id) && dueAt > now;
  const due = indexed.filter((entry) => !isWaiting(entry));
  const isWork = await Promise.all(
    due.map(async ({ sk, duePk, dueAt, summary: { chore: task } }) => {
      if (!task) return UNSENT.includes(duePk);
      if (!('nudge' in task) || !unpaused.some(({ group }) => group === task.group)) return false;
      // After their first sweep, an overdue ticket and a line that cannot move wait for an operator.
      if (dueAt <= task.since + MINUTE_MS) return true;
      return sk === 'gate' ? canLineMove(stage, task.group, task.nudge.orderKey ?? '') : !task.overdue;
    }),
  );
  const tasks = due.filter((_, at) => isWork[at]);
  const open = topology.groups.filter((_, at) => states[at]?.breaker);
  const settled = states.every(({ breaker, probes, resumedAt = 0 }) =>
    breaker ? (probes?.at ?? 0) > breaker.at : now - resumedAt >= RAMP_MS,
  );
  return {
    probed: settled && open.length > 0 ? open : undefined,
    queued: queues.map(({ name }) => embedded.depth(name)).some(({ visible, hidden }) => visible + hidden > 0),
    recovering: states.some(({ breaker, resumedAt = 0 }) => breaker || now - resumedAt < RAMP_MS),
    sweepAt: firstDue(tasks),
    timedAt: firstDue(indexed.filter(isWaiting)),
  };
}

function firstDue(entries: { dueAt: number }[]): number | undefined {
  return entries.length > 0 ? entries.reduce((first, { dueAt }) => Math.min(first, dueAt), NEVER) : undefined;
}

/** A sweep puts a line off without a nudge while its group is stopped, so having been swept is no proof. */
async function canLineMove({ stores }: Pipeline['stage'], group: string, orderKey: string): Promise<boolean> {
  const [gate, [first]] = await Promise.all([stores.gates.get(group, orderKey), stores.held.line(group, orderKey, 1)]);
  if (gate?.holder || first === undefined) return false;
  return (
    gateState({ line: 'waiting', first: await stores.held.get(group, first), dlqIsEmpty: true }).name !== 'blocked'
  );
}

const minuteAfter = (time: number): number => (Math.floor(time / MINUTE_MS) + 1) * MINUTE_MS;
