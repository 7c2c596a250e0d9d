import { hasProblem } from '../../../rocketmq/broker-error.ts';
import type { MasterReader } from '../../../rocketmq/queue-reader.ts';
import { backoffMs } from '../backoff.ts';
import { keepPulling, type PullRun } from './pull-queue.ts';
import { startTask, type Task } from './task.ts';

/** Also the longest pause when one run hands a queue to the next. */
const TRY_EVERY_MS = 500;
/** A stock broker keeps a lock for 60 s. */
const RENEW_EVERY_MS = 2_000;

export interface HoldRun extends PullRun {
  refuseCompany(): Promise<void>;
}

/**
 * Pulls from those of a master's queues whose locks it can get, until it is stopped, and then leaves them to the
 * next run. It never rejects. The locks only save duplicates: `keepPulling` is safe without them.
 */
export async function holdQueues(master: MasterReader, queues: number[], run: HoldRun): Promise<void> {
  const { clock, stop, failed } = run;
  const pulling = new Map<number, Task>();
  /** Those whose locks may be this run's. */
  const locked = new Set<number>();
  let tries = 0;
  let wonLast = true;
  let failures = 0;

  async function lock(): Promise<void> {
    const missing = queues.filter((queue) => !pulling.has(queue));
    // The broker logs each lock that it refuses, so a run that is waiting tries one at a time.
    const wanted = wonLast ? missing : missing.filter((_, at) => at === tries % missing.length);
    const asked = [...pulling.keys(), ...wanted];
    tries++;
    for (const queue of asked) locked.add(queue);
    const held = new Set(await master.lock(asked));
    for (const queue of asked.filter((each) => !held.has(each))) {
      locked.delete(queue);
      pulling.get(queue)?.end();
    }
    const won = wanted.filter((queue) => held.has(queue));
    for (const queue of won) {
      const pull = (signal: AbortSignal): Promise<void> =>
        keepPulling(master, queue, { ...run, stop: signal }).then(() => void pulling.delete(queue));
      pulling.set(queue, startTask(stop, pull));
    }
    wonLast = won.length > 0;
  }

  async function letGo(): Promise<void> {
    const tasks = [...pulling.values()];
    for (const task of tasks) task.end();
    await Promise.all(tasks.map(({ done }) => done));
    // A lock that cannot be given back runs out.
    if (locked.size > 0)
      await master.unlock([...locked]).then(
        () => locked.clear(),
        () => {},
      );
    wonLast = true;
  }

  for (let checked = false; !stop.aborted; ) {
    try {
      await run.refuseCompany();
      if (!checked) await master.checkFilter();
      checked = true;
      await lock();
      failures = 0;
      const complete = pulling.size === queues.length;
      if (complete || !wonLast) await clock.sleep(complete ? RENEW_EVERY_MS : TRY_EVERY_MS, stop);
    } catch (error) {
      if (!stop.aborted)
        failed(hasProblem(error, 'in-use') ? 'The bridge will not pump' : 'The bridge cannot pull', error);
      await letGo();
      await clock.sleep(backoffMs(++failures), stop);
    }
  }
  await letGo();
}
