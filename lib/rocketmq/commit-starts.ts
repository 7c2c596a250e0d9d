import type { Clock } from '../core/clock.ts';
import { BrokerError } from './broker-error.ts';
import { positionIn } from './positions.ts';
import type { MasterReader } from './queue-reader.ts';

const TRY_EVERY_MS = 250;
const LOCK_WAIT_MS = 10_000;

export interface Starting {
  /** The group's view of the master. */
  master: MasterReader;
  /**
   * Looks at messages in another group's name. On 5.x, a pull in the group's own would swallow a pending reset of its
   * offset, and with `popConsumerKVServiceEnable` its next receive would go on behind the message that was pulled.
   */
  peek: MasterReader['peek'];
  /** In epoch milliseconds. */
  startTime(): Promise<number>;
  clock: Clock;
}

export async function withoutOffset(master: MasterReader, queues: number[]): Promise<number[]> {
  const have = await Promise.all(queues.map((queue) => master.hasOffset(queue)));
  return queues.filter((_, at) => !have[at]);
}

/**
 * Gives each of the queues an offset, unless it gets one meanwhile. The broker has no conditional commit, so runs
 * take turns through its locks: a late commit would undo what the faster run has received.
 */
export async function commitStarts(queues: number[], starting: Starting): Promise<void> {
  const { master, clock } = starting;
  const time = await starting.startTime();
  const giveUpAt = clock.now() + LOCK_WAIT_MS;
  for (let left = queues; left.length > 0; ) {
    const held = await master.lock(left);
    const results = await Promise.allSettled(held.map((queue) => commitStart(queue, time, starting)));
    // A lock that cannot be given back runs out.
    if (held.length > 0) await master.unlock(held).catch(() => {});
    for (const result of results) if (result.status === 'rejected') throw result.reason;

    left = left.filter((queue) => !held.includes(queue));
    if (left.length === 0) return;
    if (clock.now() >= giveUpAt) {
      const cause = `Another client has locked the queues ${left.join(', ')}, which have no offset yet.`;
      throw new BrokerError('in-use', `${cause} A lock that a crash has left runs out within a minute.`);
    }
    await clock.sleep(TRY_EVERY_MS);
    left = await withoutOffset(master, left);
  }
}

async function commitStart(queue: number, time: number, { master, peek, clock }: Starting): Promise<void> {
  const { offset } = await positionIn({ ...master, peek }, queue, async () => time, clock.now());
  // A receive takes no lock, so one that is under way may have given the queue an offset during the search.
  if (!(await master.hasOffset(queue))) await master.commit(queue, offset);
}
