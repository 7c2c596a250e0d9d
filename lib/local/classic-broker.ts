import { systemClock } from '../core/clock.ts';
import { companyGuard } from '../lambda/bridge/classic/company.ts';
import { type Pump, planPumps } from '../lambda/bridge/pump-plan.ts';
import { BrokerError, hasProblem, mqadmin } from '../rocketmq/broker-error.ts';
import { openCluster } from '../rocketmq/classic/cluster.ts';
import { queueReader } from '../rocketmq/classic/reader.ts';
import type { Connection } from '../rocketmq/connection.ts';
import type { MasterReader } from '../rocketmq/queue-reader.ts';
import type { Topology } from '../topology/topology.ts';
import type { RunBroker } from './run-broker.ts';

/** A pump's queues on one broker. */
interface Share {
  name: string;
  /** Undefined while it is down. */
  master?: MasterReader;
  queues: number[];
}

/** A real broker over the classic protocol. It shows each queue's offset, so whether it is empty is no guess. */
export function classicBroker(connection: Connection): RunBroker {
  const cluster = openCluster(connection);

  async function sharesOf({ source }: Pump): Promise<Share[]> {
    const reader = queueReader(cluster, source);
    const readable = (await reader.route()).filter(({ readQueues }) => readQueues > 0);
    return readable.map(({ name, master, readQueues }) => ({
      name,
      master: master ? reader.at(name, master) : undefined,
      queues: [...Array(readQueues).keys()],
    }));
  }

  async function check(pump: Pump, starting: boolean): Promise<void> {
    const { group, topic } = pump.source;
    const shares = await sharesOf(pump);
    if (shares.length === 0) {
      const wayOut = `Allow it: ${mqadmin.allowReading(topic)}`;
      throw new BrokerError('credentials', `The topic ${topic} may not be read. ${wayOut}`);
    }
    if (!shares.some(({ master }) => master))
      throw new BrokerError('unreachable', `Every master of the topic ${topic} is down.`);
    for (const { name, master, queues } of shares) {
      if (!master) continue;
      await master.checkFilter();
      // Later on, this run's own pumps hold the locks.
      if (!starting) continue;
      await companyGuard(group, systemClock)(name, master);
      // Only a pull shows that the broker has the group.
      await master.peek(0, 0);
      await refuseLocked(master, queues, `${topic} on ${name}`, group);
    }
  }

  async function isDrained(pump: Pump): Promise<boolean> {
    try {
      for (const { master, queues } of await sharesOf(pump)) {
        if (!master) return false;
        if ((await Promise.all(queues.map((queue) => hasUnread(master, queue)))).includes(true)) return false;
      }
      return true;
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      // The pump reports a broker's trouble. The other two topics may be missing, or closed, for good.
      return pump.reads !== 'topic' && hasProblem(error, 'no-topic', 'no-group', 'credentials');
    }
  }

  return {
    connection,
    async prepare(topology, { starting }) {
      // In turn, so that a failure finds no other check holding locks.
      for (const pump of planPumps(topology)) if (pump.reads === 'topic') await check(pump, starting);
    },
    async isEmpty(topology: Topology) {
      for (const pump of planPumps(topology)) if (!(await isDrained(pump))) return false;
      return true;
    },
    stop: async () => cluster.close(),
  };
}

/** A pump would wait for the locks. If they are a deployed bridge's, it would then take that bridge's messages. */
async function refuseLocked(master: MasterReader, queues: number[], place: string, group: string): Promise<void> {
  const free = await master.lock(queues);
  await master.unlock(free);
  if (free.length === queues.length) return;
  throw new BrokerError(
    'in-use',
    `Another run of the group ${group} has locked ${queues.length - free.length} of the ${queues.length} queues of ` +
      `${place}. If it was killed, its locks run out within 60 s, so try again then. Otherwise a deployed bridge or ` +
      'another local run is reading the group: stop that first.',
  );
}

/** The offset moves past messages that the filter leaves out only when a long poll ends, so those are looked through. */
async function hasUnread(master: MasterReader, queue: number): Promise<boolean> {
  for (let offset = await master.committed(queue); offset !== undefined; ) {
    const { messages, next, max, moved } = await master.pull(queue, offset, { count: 1, bytes: 1, waitMs: 0 });
    if (messages.length > 0 || moved) return true;
    if (next >= max) return false;
    if (next <= offset) return true;
    offset = next;
  }
  return true;
}
