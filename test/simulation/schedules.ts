import type { Pipeline } from '../../lib/local/pipeline.ts';
import type { Chaos } from './chaos.ts';
import { between, chance } from './random.ts';
import { HOUR, MINUTE } from './time.ts';

export type Schedules = ReturnType<typeof createSchedules>;

/** A run each minute for weeks would take hours to simulate. So the longer nothing has happened, the fewer there are. */
function periodAfter(quiet: number): number {
  return quiet < 2 * HOUR ? Math.min(Math.max(quiet / 3, MINUTE), 10 * MINUTE) : Math.min(quiet / 2, 12 * HOUR);
}

/** Starts the functions that run each minute. */
export function createSchedules({ embedded: { clock, lambda }, stage: { topology } }: Pipeline, chaos: Chaos) {
  let stirredAt = clock.now();
  let resting = new AbortController();
  const invoke = (name: string, event = {}) => lambda.invoke(name, event).catch(() => {});
  const withinMinute = (name: string, event?: object) =>
    void clock.sleep(between(0, MINUTE)).then(() => invoke(name, event));

  return {
    /** Something has happened, so the next runs come each minute. */
    stir() {
      stirredAt = clock.now();
      resting.abort('stirred');
    },
    async run(wanted: { bridge(): boolean; relay(): boolean }) {
      void invoke(topology.bridge.name);
      for (;;) {
        const period = wanted.bridge() ? MINUTE : periodAfter(clock.now() - stirredAt);
        // What is done once in days must meet faults too. The next run then mends what they broke.
        const isStormy = period > 2 * HOUR && chance(0.2);
        if (isStormy) void chaos.storm(2 * MINUTE);
        if (wanted.bridge() || (chaos.isStormy() && chance(0.2))) withinMinute(topology.bridge.name);
        if (wanted.relay()) withinMinute(topology.relay.name);
        withinMinute(topology.supervisor.name, { gauges: false });
        resting = new AbortController();
        await clock.sleep(MINUTE);
        await clock.sleep((isStormy ? 6 * MINUTE : period) - MINUTE, resting.signal);
      }
    },
  };
}
