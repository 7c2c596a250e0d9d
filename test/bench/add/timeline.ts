import { setImmediate as nextTurn } from 'node:timers/promises';
import { systemClock } from '../../../lib/core/clock.ts';

/** The time that instances and their back end share, in milliseconds. Instances go by number. */
export interface Timeline {
  now(): number;
  /** Lets an instance go on at a time, or once the signal aborts. */
  wake(instance: number, at: number, signal?: AbortSignal): Promise<void>;
  /** Runs the back end's part of a call. */
  serve<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Keeps time going until the work is done. */
  run(work: Promise<unknown>): Promise<unknown>;
}

/** All instances and the emulator share this process's one thread, and wait for each other's work. */
export function wallClock(): Timeline {
  return {
    now: () => performance.now(),
    async wake(_, at, signal) {
      // A timer can fire up to a millisecond early.
      while (performance.now() < at && !signal?.aborted) await systemClock.sleep(at - performance.now(), signal);
    },
    serve: (work) => work(),
    run: (work) => work,
  };
}

/** It includes the garbage collector's threads, and leaves out the time that other processes take. */
function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1_000;
}

interface Event {
  at: number;
  /** Undefined for the back end. */
  instance?: number;
  happen(): unknown;
}

/** More than a consumer takes between a reply and its next call. */
const TURNS_TO_SETTLE = 6;

/**
 * As on Lambda, each instance has a processor to itself. Events run one at a time, in the order of a simulated clock.
 * An instance is charged the processor time of its code, and can do nothing else meanwhile. Waits take no real time,
 * and the emulator's work takes no simulated time.
 */
export function processorEach(): Timeline {
  const events = new Set<Event>();
  const busyUntil: number[] = [];
  let current: { at: number; since?: number } = { at: 0 };
  const now = (): number => current.at + (current.since ? cpuTime() - current.since : 0);
  const startOf = ({ at, instance = -1 }: Event): number => Math.max(at, busyUntil[instance] ?? 0);

  async function step(): Promise<void> {
    let next: Event | undefined;
    for (const event of events) if (!next || startOf(event) < startOf(next)) next = event;
    if (!next) return nextTurn();
    events.delete(next);
    const { instance } = next;
    current = { at: startOf(next), since: instance === undefined ? undefined : cpuTime() };
    await next.happen();
    for (let turn = 0; turn < TURNS_TO_SETTLE; turn++) await nextTurn();
    current = { at: now() };
    if (instance !== undefined) busyUntil[instance] = current.at;
  }

  return {
    now,
    wake: (instance, at, signal) =>
      new Promise((happen) => {
        if (signal?.aborted) return happen();
        const event = { at, instance, happen };
        events.add(event);
        signal?.addEventListener('abort', () => events.delete(event) && happen());
      }),
    serve: (work) =>
      new Promise((resolve, reject) => {
        events.add({ at: now(), happen: () => work().then(resolve, reject) });
      }),
    async run(work) {
      let done = false;
      const end = (): boolean => (done = true);
      work.then(end, end);
      while (!done) await step();
      return work;
    },
  };
}
