// A process that publishes one order, prints each step that it reaches, and is killed at the chosen one.
import { writeSync } from 'node:fs';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, TransactWriteCommand } from '@aws-sdk/lib-dynamodb';
import { systemClock } from '../../lib/core/clock.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import { intercept } from '../../lib/local/aws/intercept.ts';
import { producerOn } from '../../lib/producer/producer.ts';
import { grpcService, service } from '../../lib/rocketmq/grpc/protocol.ts';

const { way, orderId, dieAt, topology, broker, resources, endpoint } = JSON.parse(process.argv[2]);

let steps = 0;
function reach(step: string) {
  writeSync(1, `${step}\n`);
  if (steps++ === dieAt) process.kill(process.pid, 'SIGKILL');
}

const stub = grpcService.MessagingServiceClient.prototype;
for (const method of ['sendMessage', 'endTransaction']) {
  const original = stub[method];
  stub[method] = function (request, metadata, options, done) {
    reach(`before ${method}`);
    return original.call(this, request, metadata, options, (error, response) => {
      reach(`after ${method}`);
      done(error, response);
    });
  };
}

// An answer to a check-back about an earlier publisher's message would count among this one's steps.
service.TelemetryCommand.prototype.getRecoverOrphanedTransactionCommand = () => undefined;

const aws = intercept({ endpoint }, async ({ action }, proceed) => {
  if (action === 'GetItem' || action === 'Query') return proceed();
  reach(`before ${action}`);
  const reply = await proceed();
  reach(`after ${action}`);
  return reply;
});

const platform = { clock: systemClock, aws, resources, write() {}, readSecret: async () => '', exit: process.exit };
const producer = producerOn(platform, { broker, transactionalTopics: topology.transactionalTopics }, { timeout: '2m' });
const message = { tag: 'PAID', key: orderId, body: { orderId, userId: orderId } };
const order = { Put: { TableName: topology.tables.orders.name, Item: { orderId } } };

if (way === 'send') await producer.send({ ...message, topic: 'ORDERS' });
if (way === 'transaction') await producer.transaction({ ...message, topic: 'ORDERS_TX' }, [order]);
if (way === 'outbox') {
  const writes = await producer.outbox({ ...message, topic: 'ORDERS_FIFO', messageGroup: orderId });
  await DynamoDBDocumentClient.from(new DynamoDBClient(aws)).send(
    new TransactWriteCommand({ TransactItems: [order, ...writes] }),
  );
  const { pk, sk } = writes[0].Put.Item;
  await createRelayHandler(topology, platform)({ Records: [{ dynamodb: { Keys: { pk: { S: pk }, sk: { S: sk } } } }] });
}
await producer.close();
