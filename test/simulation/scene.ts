import type { Clock } from '../../lib/core/clock.ts';
import type { Consumer } from '../../lib/lambda/consumer/definition.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import type { Broker } from './broker.ts';
import type { Chaos } from './chaos.ts';
import type { Diary, Work } from './evidence.ts';
import type { Operator } from './operator.ts';
import { between, chance } from './random.ts';
import type { Schedules } from './schedules.ts';
import type { Shop } from './shop.ts';
import { MINUTE } from './time.ts';

/** Some groups, and what happens to them. When it has been played, their bugs are fixed and their tickets seen to. */
export type Scenario = (shop: Shop) => {
  consumers: Consumer[];
  play(scene: Scene): Promise<unknown>;
  /** How long its messages may need after that. The default is three days. */
  patience?: number;
};

export type Scene = ReturnType<typeof createScene>;

interface Parts {
  clock: Clock;
  diary: Diary;
  topology: Topology;
  broker: Broker;
  chaos: Chaos;
  operator: Operator;
  schedules: Schedules;
}

/** Too large for SQS, so it goes through S3. */
const LARGE_BYTES = 132 * 1_024;

/** What a scenario can do. */
export function createScene({ clock, diary, topology, broker, chaos, operator, schedules }: Parts) {
  /** `large` is the chance of a large body. The checker holds a `messageGroup` that is no lane to no order. */
  function send(topic: string, work: Work, { tag = 'DUE', large = 0, messageGroup = work.lane } = {}) {
    const body = Buffer.from(JSON.stringify(work).padEnd(chance(large) ? LARGE_BYTES : 0));
    const groups = topology.groups.filter(({ subscriptions }) => subscriptions.some((one) => one.topic === topic));
    // A producer that gets no answer sends again, under a new message ID.
    do {
      const { messageId } = broker.publish({ topic, tag, key: work.key, messageGroup, body });
      for (const { group } of groups) diary.sent.push({ ...work, group, tag, messageId, at: clock.now() });
    } while (chance(0.15));
  }

  async function inBursts(count: number, next: (number: number) => void) {
    for (let number = 0; number < count; number++) {
      if (chance(0.3)) await clock.sleep(between(0, 20_000));
      next(number);
    }
  }

  /** Brings the faults back for a few minutes. */
  async function storm(milliseconds = 3 * MINUTE) {
    schedules.stir();
    await chaos.storm(milliseconds);
    schedules.stir();
  }

  /** Notes that the group cannot be expected to get on meanwhile. What follows happens under faults. */
  async function trouble(group: string, meanwhile: () => Promise<unknown>) {
    const noted = { group, from: clock.now(), until: Number.POSITIVE_INFINITY };
    diary.troubles.push(noted);
    await meanwhile();
    noted.until = clock.now();
    void storm();
  }

  return { sleep: clock.sleep, send, inBursts, storm, trouble, operator, stepClockBack: broker.stepClockBack };
}
