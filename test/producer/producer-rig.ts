import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, TransactWriteCommand } from '@aws-sdk/lib-dynamodb';
import { onTestFinished } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import { startEmbeddedAws } from '../../lib/local/aws/embedded-aws.ts';
import { readTables } from '../../lib/local/pipeline-contents.ts';
import { provision } from '../../lib/local/provision.ts';
import { createOperations } from '../../lib/operations/operations.ts';
import { type ProducerOptions, producerOn } from '../../lib/producer/producer.ts';
import { plainConnection } from '../../lib/rocketmq/connection.ts';
import { openReceiver } from '../../lib/rocketmq/grpc/receiver.ts';
import { createStores } from '../../lib/store/stores.ts';
import { outboxItems } from '../outbox/outbox-rig.ts';
import { withFaults } from '../support/faults.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';

export const LAYOUT = {
  topics: { ORDERS: {}, FIFO: { type: 'FIFO' }, DELAY: { type: 'DELAY' }, TX: { type: 'TRANSACTION' } },
  groups: { reader: { ordered: true } },
} as const;

/** A producer and a relay for a gRPC endpoint or for name servers, on the embedded AWS. Its reader needs the first. */
export async function startProducerRig(site: string | { nameServers: string[] }, options?: ProducerOptions) {
  const stage = {
    brokers: { main: typeof site === 'string' ? { endpoints: [site] } : site },
    transactionalTopics: ['TX'],
  };
  const { topology } = topologyFor([points()], { stage });
  const embedded = await startEmbeddedAws({ clock: systemClock });
  const { aws } = embedded;
  const resources = await provision(topology, { sqs: aws, dynamodb: aws, s3: aws });
  const platform = { clock: systemClock, aws, resources, write() {}, readSecret: async () => '', exit: process.exit };
  const stores = createStores(platform);
  const faults = withFaults(aws);
  const settings = { broker: topology.brokers.main, transactionalTopics: ['TX'] };
  const producer = producerOn({ ...platform, aws: faults.aws }, settings, options);
  const finished = new AbortController();
  onTestFinished(async () => {
    finished.abort();
    await producer.close();
    await embedded.stop();
  });

  return {
    topology,
    embedded,
    resources,
    platform,
    stores,
    producer,
    /** They hit the producer alone. */
    faults,
    items: () => outboxItems(stores.table),
    order: (orderId: string) => ({
      Put: {
        TableName: topology.tables.orders.name,
        Item: { orderId },
        ConditionExpression: 'attribute_not_exists(orderId)',
      },
    }),
    orders: async () => (await readTables({ topology, platform, stores })).orders,
    tickets: async () =>
      (await createOperations({ topology, platform, stores, consumers: [], operator: '' }).list()).tickets,
    commit: (TransactItems) =>
      DynamoDBDocumentClient.from(new DynamoDBClient(aws)).send(new TransactWriteCommand({ TransactItems })),
    runRelay(minutesAhead = 0) {
      const clock = { ...systemClock, now: () => Date.now() + minutesAhead * 60_000 };
      return createRelayHandler(topology, { ...platform, clock })({});
    },
    /** Takes a topic's messages until there are at least this many. */
    async read(topic: string, count: number) {
      const filter = { type: 'tag', expression: '*' } as const;
      const receiver = await openReceiver(plainConnection(site as string), {
        site: 'main',
        group: 'reader',
        ordered: true,
        topic,
        filter,
      });
      const messages = [];
      while (messages.length < count && !finished.signal.aborted) {
        const request = { broker: receiver.brokers[0], count: 32, bytes: 1e8, invisibleMs: 60_000, waitMs: 5_000 };
        const deliveries = await receiver.receive(request);
        await receiver.acknowledge(deliveries);
        messages.push(...deliveries.map(({ message }) => ({ ...message, text: Buffer.from(message.body).toString() })));
      }
      await receiver.close();
      return messages;
    },
  };
}
