import { DynamoDBClient, GetItemCommand } from '@aws-sdk/client-dynamodb';
import * as z from 'zod';
import { type Clock, systemClock } from '../../../lib/core/clock.ts';
import { MINUTE_MS } from '../../../lib/core/duration.ts';
import { toEnvelope } from '../../../lib/core/envelope.ts';
import { encodeQueueMessage } from '../../../lib/core/queue-message.ts';
import { type ConsumerOptions, consumer, type Tx } from '../../../lib/index.ts';
import { createConsumerHandler } from '../../../lib/lambda/consumer/handler.ts';
import { startEmbeddedAws } from '../../../lib/local/aws/embedded-aws.ts';
import { intercept } from '../../../lib/local/aws/intercept.ts';
import { jsonReply } from '../../../lib/local/aws/reply.ts';
import { provision } from '../../../lib/local/provision.ts';
import { settingsSchema } from '../../../lib/topology/settings.ts';
import { deriveTopology } from '../../../lib/topology/topology.ts';
import { contend } from './contended-dynamodb.ts';
import type { Timeline } from './timeline.ts';

const INSTANCES = 8;
const CALL_MS = 5;
const Key = { sku: 'tea' };
const SOLD_OUT = { ifConditionFails: 'skip', because: 'Sold out' } as const;

const TAKE_ONE = {
  add: (tx: Tx, TableName: string) =>
    tx.add({ TableName, Key, by: { quantity: -1 }, atLeast: { quantity: 0 } }, SOLD_OUT),
  update: (tx: Tx, TableName: string) =>
    tx.update(
      {
        TableName,
        Key,
        UpdateExpression: 'SET quantity = quantity - :ordered',
        ConditionExpression: 'quantity >= :ordered',
        ExpressionAttributeValues: { ':ordered': 1 },
      },
      SOLD_OUT,
    ),
};

const settings = settingsSchema.parse({
  name: 'bench',
  tables: { stock: { partitionKey: 'sku' } },
  stages: { dev: { brokers: { main: { endpoints: ['127.0.0.1:1'] } } } },
});

function recordFor(order: number) {
  const now = Date.now();
  const message = { site: 'main', topic: 'ORDERS', tag: 'NEW', keys: [], properties: {}, bornAt: now, storedAt: now };
  const body = Buffer.from(JSON.stringify({ orderId: `order-${order}` }));
  const place = { broker: 'a', queue: 0, offset: order };
  const envelope = toEnvelope({ ...message, messageId: `${order}`.padStart(34, '0'), place, body }, now);
  return {
    messageId: `m${order}`,
    receiptHandle: 'none',
    body: encodeQueueMessage({ kind: 'message', envelope }),
    attributes: { ApproximateReceiveCount: '1', SentTimestamp: String(now) },
  };
}

/** Eight instances take orders for one row until none is left. The last orders find it sold out. */
export async function flashSale(
  write: keyof typeof TAKE_ONE,
  orders: number,
  options: Partial<ConsumerOptions>,
  timeline: Timeline,
) {
  // No multiple of a batch, so that one batch fits only in part.
  const stock = Math.floor(orders * 0.99) - 3;
  const sale = consumer({ group: 'sale', topic: 'ORDERS', uses: { stock: 'write' }, ...options }).on(
    'NEW',
    z.object({ orderId: z.string() }),
    { key: ({ orderId }) => orderId, handle: (_, { tx, tables }) => TAKE_ONE[write](tx, tables.stock) },
  );
  const topology = deriveTopology(settings, 'dev', [{ file: 'sale.ts', consumer: sale }]);
  const [group] = topology.groups;
  const TableName = topology.tables.stock.name;
  const embedded = await startEmbeddedAws({ clock: systemClock });
  try {
    const backEnds = { sqs: embedded.aws, dynamodb: embedded.aws };
    const resources = await provision(topology, backEnds, { stock: [{ ...Key, quantity: stock }] });
    const keyNames = { [TableName]: ['sku'], [resources.stateTable]: ['pk', 'sk'] };
    const { interceptorFor, counts } = contend(timeline, CALL_MS, keyNames);
    let epoch = Date.now() - timeline.now();
    const ends = { sold: 0, refused: 0 };
    const instances = Array.from({ length: INSTANCES }, (_, instance) => {
      // The queue is the list below, so SQS has nothing to do.
      const aws = intercept(embedded.aws, (call, proceed) =>
        interceptorFor(instance)(call, call.service === 'sqs' ? async () => jsonReply({}) : proceed),
      );
      const clock: Clock = {
        now: () => Math.floor(epoch + timeline.now()),
        sleep: (milliseconds, signal) => timeline.wake(instance, timeline.now() + milliseconds, signal),
      };
      return createConsumerHandler(sale, group, { aws, clock, resources, write() {} }, (event) => {
        if (event.outcome === 'handled') ends[event.skipped ? 'refused' : 'sold']++;
      });
    });

    let queue = Array.from({ length: orders }, (_, order) => recordFor(order));
    let cameBack = 0;
    const start = timeline.now();
    while (queue.length > 0) {
      const returning: typeof queue = [];
      const working = instances.map(async (handler, instance) => {
        await timeline.wake(instance, timeline.now());
        while (queue.length > 0) {
          const Records = queue.splice(0, group.mapping.batchSize);
          const endsAt = timeline.now() + group.function.timeout * 1_000;
          const context = { getRemainingTimeInMillis: () => endsAt - timeline.now() };
          const { batchItemFailures } = await handler({ Records }, context);
          const failed = new Set(batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
          returning.push(...Records.filter(({ messageId }) => failed.has(messageId)));
        }
      });
      await timeline.run(Promise.all(working));
      // The wait of a message that was sent back is skipped, so that only work is timed.
      epoch += 10 * MINUTE_MS;
      cameBack += returning.length;
      if (cameBack > 10 * orders) throw new Error(`With tx.${write}, the orders keep coming back.`);
      queue = returning;
    }
    const seconds = (timeline.now() - start) / 1_000;

    const row = new GetItemCommand({ TableName, Key: { sku: { S: Key.sku } } });
    const left = (await new DynamoDBClient(embedded.aws).send(row)).Item?.quantity.N;
    if (left !== '0' || ends.sold !== stock || ends.refused !== orders - stock)
      throw new Error(`Of ${stock} in stock, tx.${write} sold ${ends.sold}, refused ${ends.refused} and left ${left}.`);
    return {
      rate: orders / seconds,
      conflicts: counts.conflicts / orders,
      writeUnits: counts.writeUnits / orders,
      cameBack,
    };
  } finally {
    await embedded.stop();
  }
}
