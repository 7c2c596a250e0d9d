import type { Log } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import { type Cluster, openCluster } from '../../rocketmq/classic/cluster.ts';
import { queueReader } from '../../rocketmq/classic/reader.ts';
import { type Connection, connectionTo } from '../../rocketmq/connection.ts';
import type { GroupSubscription, OpenReceiver } from '../../rocketmq/delivery.ts';
import type { QueueReader } from '../../rocketmq/queue-reader.ts';
import type { BrokerSettings } from '../../topology/settings.ts';
import type { Topology } from '../../topology/topology.ts';

/** One run's ways into RocketMQ. */
export interface Sources {
  /** Over gRPC. */
  openReceiver: OpenReceiver;
  /** Over the classic protocol, for a site with name servers. */
  readerFor(source: GroupSubscription): QueueReader;
  /** Where a queue without an offset starts, in epoch milliseconds. */
  startTime(source: GroupSubscription): Promise<number>;
  close(): void;
}

export function openSources({ brokers }: Topology, { readSecret }: Platform, log: Log): Sources {
  const connectionAt = (site: string): Connection => connectionTo(brokers[site] as BrokerSettings, readSecret);
  const clusters = new Map<string, Cluster>();
  return {
    async openReceiver(source) {
      const { group, site, topic } = source;
      const connection = connectionAt(site);
      // Loaded only where it is needed, since it brings the gRPC client.
      const receiver = await (await import('../../rocketmq/grpc/receiver.ts')).openReceiver(connection, source);
      const [nearest] = connection.endpoints;
      if (receiver.endpoint !== nearest)
        log.warn('The bridge failed over', { group, site, topic, from: nearest, to: receiver.endpoint });
      return receiver;
    },
    readerFor(source) {
      const cluster = clusters.get(source.site) ?? openCluster(connectionAt(source.site));
      clusters.set(source.site, cluster);
      return queueReader(cluster, source);
    },
    startTime: async () => 0,
    close() {
      for (const cluster of clusters.values()) cluster.close();
    },
  };
}
