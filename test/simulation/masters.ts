import type { Clock } from '../../lib/core/clock.ts';
import { digest } from '../../lib/core/digest.ts';
import { layoutFor } from '../../lib/local/broker/layout.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import { createMemoryMaster, memoryReaders } from '../bridge/memory-master.ts';
import type { Chaos, Process } from './chaos.ts';
import { between, chance } from './random.ts';

/** A stock broker writes its offsets to disk this often. */
const FLUSH_MS = 5_000;

/** Two classic masters, with one queue of each topic on each. */
export function createMasters(topology: Topology, clock: Clock, chaos: Chaos) {
  const masters = ['a', 'b'].map((name) => createMemoryMaster(name, clock));
  for (const master of masters) for (const topic in layoutFor(topology).topics) master.create(topic, 1);
  const flushed = new Map(masters.map((master) => [master, new Map()]));
  let flushedAt = 0;
  let clients = 0;

  /** A restart forgets every lock and the latest commits, so that two runs pull one queue. */
  function perhapsRestart() {
    if (clock.now() - flushedAt < FLUSH_MS) return;
    flushedAt = clock.now();
    for (const master of masters) {
      if (chaos.strikes('broker restart', 0.05)) {
        master.locks.clear();
        master.offsets.clear();
        for (const [queue, offset] of flushed.get(master)) master.offsets.set(queue, offset);
      }
      flushed.set(master, new Map(master.offsets));
    }
  }

  /** Most of a run's calls find nothing. If each could meet a fault, no run would live through a storm's second. */
  const through =
    ({ call, platform }: Process) =>
    async (what, effect) => {
      perhapsRestart();
      if (what === 'commit' || chance(0.1)) return call(what, effect);
      await platform.clock.sleep(between(1, 10));
      return effect().finally(() => platform.clock.sleep(between(1, 10)));
    };

  return {
    store(message) {
      const pick = Number.parseInt(digest(message.messageGroup ?? message.messageId).slice(0, 2), 16);
      masters[pick % masters.length].store(message.topic, 0, message);
    },
    backlog: (group: string, topic: string) => masters.reduce((sum, master) => sum + master.backlog(group, topic), 0),
    sourcesFor: (self: Process) => ({
      readerFor: memoryReaders(masters, `run ${clients++}`, through(self)),
      startTime: async () => 0,
    }),
  };
}
