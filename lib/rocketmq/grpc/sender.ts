import { randomBytes, randomInt } from 'node:crypto';
import { MessageIdFactory, type MessageQueue, Producer, PublishingMessage } from 'rocketmq-client-nodejs';
import { calculateStringSipHash24 } from 'rocketmq-client-nodejs/dist/util/index.js';
import type { MessageToSend } from '../../core/outgoing-message.ts';
import { BrokerError } from '../broker-error.ts';
import type { Connection } from '../connection.ts';
import type { OnBroker, Sender } from '../sending.ts';
import { checkStatus } from './explain.ts';
import type { Link, LinkOptions } from './link.ts';
import { nameIn } from './naming.ts';
import { type Definition, type Service, service } from './protocol.ts';
import { masterQueues } from './route.ts';
import { openSession, type Session } from './session.ts';

export interface Sent {
  messageId: string;
  /** Empty unless the message is transactional. */
  transactionId: string;
  /** To the proxy that took it. */
  link: Link;
}

export interface ProducerSession extends Session<Producer> {
  send(message: MessageToSend, options?: { transactional?: boolean; onBroker?: OnBroker }): Promise<Sent>;
}

// An ID holds the MAC address, pid, second and a counter, all of which two sandboxes can share.
const RANDOM_MAC = randomBytes(6).toString('hex');

export async function openSender(connection: Connection, topic: string): Promise<Sender> {
  const { send, close } = await openProducer(connection, topic);
  return { send: async (message, onBroker) => ({ messageId: (await send(message, { onBroker })).messageId }), close };
}

/** `onCommand` gets the broker's transaction checks. */
export async function openProducer(
  connection: Connection,
  topic: string,
  onCommand?: LinkOptions['onCommand'],
): Promise<ProducerSession> {
  const session = await openSession(connection, {
    topic,
    onCommand,
    createClient: (options, naming) => new Producer({ ...options, topic: nameIn(naming, topic) }),
  });
  const queues = [...masterQueues(session.route, 'WRITE').values()];

  // The client's own balancer takes queue 0 for the master, so it sends to replicas, and can find no queue at all.
  const queueFor = ({ messageGroup }: MessageToSend): MessageQueue => {
    const { length } = queues;
    if (length === 0)
      throw new BrokerError('failed', `The topic ${topic} at ${session.endpoint} has no writable queue.`);
    const at = messageGroup ? Number(calculateStringSipHash24(messageGroup) % BigInt(length)) : randomInt(length);
    return queues[at] as MessageQueue;
  };

  const encode = (message: MessageToSend, queue: MessageQueue, transactional: boolean): Definition.Message => {
    const { tag, key = [], body, properties = {}, messageGroup, deliverAt } = message;
    const fields = {
      topic: nameIn(session.naming, topic),
      tag,
      keys: [key].flat(),
      body: Buffer.from(body.buffer, body.byteOffset, body.length),
      properties: new Map(Object.entries(properties)),
      messageGroup,
      deliveryTimestamp: deliverAt === undefined ? undefined : new Date(deliverAt),
    };
    try {
      // Set here, because the client's own lookup can finish at any time after it loads.
      MessageIdFactory.MAC = RANDOM_MAC;
      return new PublishingMessage(fields, session.client.publishingSettings, transactional).toProtobuf(
        session.naming.namespace,
        queue,
      );
    } catch (error) {
      throw new BrokerError('refused', `This message cannot go to the topic ${topic}: ${(error as Error).message}.`);
    }
  };

  return {
    ...session,
    async send(message, { transactional = false, onBroker } = {}) {
      const queue = queueFor(message);
      onBroker?.(queue.broker.name);
      const request = new service.SendMessageRequest().setMessagesList([encode(message, queue, transactional)]);
      const link = session.linkTo(queue);
      await link.register();
      const response = await link.call<Service.SendMessageResponse>((stub, ...rest) =>
        stub.sendMessage(request, ...rest),
      );
      const [entry] = response.getEntriesList();
      checkStatus(entry?.getStatus(), link.place);
      return { messageId: entry?.getMessageId() ?? '', transactionId: entry?.getTransactionId() ?? '', link };
    },
  };
}
