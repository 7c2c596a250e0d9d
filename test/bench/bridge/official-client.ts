import { SendMessageBatchCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { SimpleConsumer } from 'rocketmq-client-nodejs';
import { definition, service } from '../../../lib/rocketmq/grpc/protocol.ts';

// What the bridge is measured against: the official client as its documentation uses it.

const INVISIBLE_MS = 60_000;
const RECEIVES = 8;
let acknowledged = 0;

export const count = () => acknowledged;

async function start({ endpoint, group, topic }) {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const subscriptions = new Map([[topic, '*']]);
  const options = { endpoints: endpoint, namespace: '', consumerGroup: group, subscriptions, logger };
  const consumer = new SimpleConsumer({ ...options, awaitDuration: 5_000, requestTimeout: 20_000 });
  await consumer.startup();
  return consumer;
}

export async function plainLoop(source) {
  const consumer = await start(source);
  const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });
  for (;;) {
    for (const message of await consumer.receive(32, INVISIBLE_MS)) {
      await sqs.send(new SendMessageCommand({ QueueUrl: 'plain', MessageBody: message.body.toString() }));
      await consumer.ack(message);
      acknowledged++;
    }
  }
}

async function receiveInBatches(source, forward: (messages) => Promise<unknown>) {
  const consumer = await start(source);
  const lane = async () => {
    for (;;) {
      const messages = await consumer.receive(32, INVISIBLE_MS);
      if (messages.length === 0) continue;
      await forward(messages);
      const request = new service.AckMessageRequest()
        .setGroup(new definition.Resource().setName(source.group))
        .setTopic(new definition.Resource().setName(source.topic));
      for (const { messageId, receiptHandle } of messages)
        request.addEntries().setMessageId(messageId).setReceiptHandle(receiptHandle);
      await consumer.ackMessageViaRpc(messages[0].endpoints, request, 20_000);
      acknowledged += messages.length;
    }
  };
  await Promise.all(Array.from({ length: RECEIVES }, lane));
}

/** Sends nothing anywhere. */
export const bareReceive = (source) => receiveInBatches(source, async () => {});

/** The least that a bridge on this client and this SDK can do: bare bodies, with no envelope and no check. */
export function bareForward(source) {
  const sqs = new SQSClient({ useQueueUrlAsEndpoint: false, cacheMiddleware: true });
  return receiveInBatches(source, (messages) => {
    const entries = messages.map(({ body }, at) => ({ Id: `${at}`, MessageBody: body.toString() }));
    const calls = Array.from({ length: Math.ceil(entries.length / 10) }, (_, at) =>
      entries.slice(at * 10, at * 10 + 10),
    );
    return Promise.all(calls.map((Entries) => sqs.send(new SendMessageBatchCommand({ QueueUrl: 'bare', Entries }))));
  });
}
