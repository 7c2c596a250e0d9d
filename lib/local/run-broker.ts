import { planPumps } from '../lambda/bridge/pump-plan.ts';
import type { PumpObserver } from '../lambda/bridge/pump-report.ts';
import { openCluster } from '../rocketmq/classic/cluster.ts';
import { type Connection, plainConnection } from '../rocketmq/connection.ts';
import { openReceiver } from '../rocketmq/grpc/receiver.ts';
import type { Topology } from '../topology/topology.ts';
import { startEmbeddedBroker } from './broker/embedded-broker.ts';
import { layoutFor } from './broker/layout.ts';
import { createQuietWatch } from './quiet-watch.ts';

/** The broker of a live run: embedded, or real on either protocol. */
export interface RunBroker extends Pick<PumpObserver, 'onReceive'> {
  connection: Connection;
  /** Throws unless the groups can be read. A pump would go on trying, but someone at a terminal wants to be told. */
  prepare(topology: Topology, when: { starting: boolean }): Promise<void>;
  /** It has nothing for any of the groups. */
  isEmpty(topology: Topology): Promise<boolean>;
  stop(): Promise<void>;
}

function everyReading({ groups }: Topology, holds: (group: string, topic: string) => boolean): boolean {
  return groups.every(({ group, subscriptions }) => subscriptions.every(({ topic }) => holds(group, topic)));
}

export async function embeddedBroker(port?: number): Promise<RunBroker> {
  const embedded = await startEmbeddedBroker({ port });
  return {
    connection: plainConnection(embedded.endpoint),
    async prepare(topology) {
      const layout = layoutFor(topology);
      for (const topic of topology.transactionalTopics) layout.topics[topic] = { type: 'MIXED' };
      embedded.create(layout);
    },
    isEmpty: async (topology) => everyReading(topology, (group, topic) => embedded.backlog(group, topic) === 0),
    stop: () => embedded.stop(),
  };
}

/** `published` counts what the run has sent to the broker itself. */
export function grpcBroker(connection: Connection, published: () => number): RunBroker {
  const { onReceive, isDry } = createQuietWatch(published);
  return {
    connection,
    onReceive,
    async prepare(topology) {
      const sources = planPumps(topology).flatMap(({ reads, source }) => (reads === 'topic' ? source : []));
      await Promise.all(sources.map(async (source) => (await openReceiver(connection, source)).close()));
      if (connection.nameServers.length === 0) return;
      const cluster = openCluster(connection);
      await Promise.all(sources.map(({ topic }) => cluster.route(topic))).finally(cluster.close);
    },
    isEmpty: async (topology) => everyReading(topology, isDry),
    stop: async () => {},
  };
}
