import type { Connection } from '../connection.ts';
import type { Sender, SenderOptions } from '../sending.ts';
import { openCluster } from './cluster.ts';
import { topicWriter } from './topic-writer.ts';

/** Fails unless a master of the topic is up. */
export async function openSender(connection: Connection, topic: string, options?: SenderOptions): Promise<Sender> {
  const cluster = openCluster(connection);
  const writer = topicWriter(cluster, connection, topic, options);
  await writer.masters().catch((error) => {
    cluster.close();
    throw error;
  });
  return {
    async send(message, onBroker) {
      const { messageId } = await writer.write(message, { half: false, onBroker });
      return { messageId };
    },
    close: async () => cluster.close(),
  };
}
