import { randomUUID } from 'node:crypto';
import { createLog } from '../aws/log.ts';
import type { Platform } from '../aws/platform.ts';
import { type Duration, toSeconds } from '../core/duration.ts';
import { encodeMessage } from '../core/encode-message.ts';
import { InputError } from '../core/errors.ts';
import { type EncodedMessage, isDue, type OutgoingMessage } from '../core/outgoing-message.ts';
import { hasProblem } from '../rocketmq/broker-error.ts';
import { connectionTo } from '../rocketmq/connection.ts';
import { openStageSender } from '../rocketmq/stage-sender.ts';
import { openHalfSender } from '../rocketmq/transactions.ts';
import { createBodyStore } from '../store/body-store.ts';
import { keepQueuesIn } from '../store/outbox/kept-queues.ts';
import { createOutbox } from '../store/outbox/outbox.ts';
import { identityOf } from '../store/outbox/outbox-row.ts';
import { createOutcomes } from '../store/outbox/outcomes.ts';
import { openStateTable } from '../store/state-table.ts';
import { type DocumentWrite, fromDocumentWrite, toDocumentWrite } from './document-writes.ts';
import type { ProducerSettings } from './producer-settings.ts';
import { createTopicSenders } from './topic-senders.ts';
import { sendInTransaction } from './transactional-send.ts';

export interface ProducerOptions {
  /** Names the producer in logs and tickets. The default is the Lambda function's name. */
  name?: string;
  /** How long the broker has for a message, retries included. The default is 5 s. */
  timeout?: Duration;
}

/** Who holds the message now. */
export type SendResult = { via: 'broker'; messageId: string } | { via: 'outbox'; reason: string };

export interface Producer {
  /** Resolves once the broker or the outbox holds the message. It throws if the message is refused, or both fail. */
  send(message: OutgoingMessage): Promise<SendResult>;
  /** Writes to add to your own transaction. The messages are sent, in order, if and only if it commits. */
  outbox(message: OutgoingMessage, ...more: OutgoingMessage[]): Promise<DocumentWrite[]>;
  /** Commits the writes under a RocketMQ transactional message, which is delivered if and only if they hold. */
  transaction(message: OutgoingMessage, writes: readonly DocumentWrite[]): Promise<{ messageId: string }>;
  /** Closes the connections, so that the process can end. A Lambda function need not. */
  close(): Promise<void>;
}

export function producerOn(
  platform: Omit<Platform, 'exit'>,
  { broker, transactionalTopics }: Pick<ProducerSettings, 'broker' | 'transactionalTopics'>,
  { name: source = process.env.AWS_LAMBDA_FUNCTION_NAME ?? 'a producer', timeout = '5s' }: ProducerOptions = {},
): Producer {
  const { clock } = platform;
  const log = createLog(platform.write, clock);
  const stores = { table: openStateTable(platform), bodies: createBodyStore(platform), clock, log };
  const outbox = createOutbox(stores);
  const outcomes = createOutcomes(stores);
  const connection = connectionTo(broker, platform.readSecret);
  const timeoutMs = toSeconds(timeout) * 1_000;
  const encode = (message: OutgoingMessage): EncodedMessage => encodeMessage(message, clock.now());

  const sending = { transactionalTopics, checkBacks: outcomes, keepQueues: keepQueuesIn(stores.table, connection) };
  const senders = createTopicSenders((topic) => openStageSender(sending, connection, topic), clock, timeoutMs);
  const halfSenders = createTopicSenders(
    (topic) => openHalfSender(connection, topic, outcomes.answer),
    clock,
    timeoutMs,
  );

  async function store(message: EncodedMessage, id: string): Promise<void> {
    await stores.table.write((await outbox.prepare([message], { source, id })).writes);
  }

  async function leaveToRelay(message: EncodedMessage, id: string, reason: string): Promise<SendResult> {
    await store(message, id);
    log.warn('A message went to the outbox', { topic: message.topic, keys: message.key, reason });
    return { via: 'outbox', reason };
  }

  return {
    async send(given) {
      const message = encode(given);
      // The row's, should it need one. A copy that the relay sends then has the same message ID.
      const id = randomUUID();
      if (!isDue(message, clock.now())) {
        await store(message, id);
        return { via: 'outbox', reason: 'The outbox holds it until its deliverAt.' };
      }
      if (await outbox.holdsGroupOf(message)) {
        return leaveToRelay(message, id, 'An earlier message of its message group is still in the outbox.');
      }
      try {
        const named = { ...message, identity: identityOf(id, 0) };
        return { via: 'broker', ...(await senders.withRetries(message.topic, (sender) => sender.send(named))) };
      } catch (error) {
        if (hasProblem(error, 'refused')) throw error;
        return leaveToRelay(message, id, (error as Error).message);
      }
    },

    async outbox(...messages) {
      if (messages.length === 0) return [];
      return (await outbox.prepare(messages.map(encode), { source })).writes.map(toDocumentWrite);
    },

    async transaction(given, writes) {
      const message = encode(given);
      if (!transactionalTopics.includes(message.topic)) {
        throw new InputError(
          `Nobody would answer the broker's check-backs for ${message.topic}. Add it to the stage's transactionalTopics.`,
        );
      }
      if (message.messageGroup !== undefined || message.deliverAt !== undefined) {
        throw new InputError('A transactional message has no messageGroup and no deliverAt. Use outbox() for those.');
      }
      const marshalled = writes.map((write, at) => fromDocumentWrite(write, `writes[${at}]`));
      return sendInTransaction({ ...stores, source, outbox, outcomes, halfSenders }, message, marshalled);
    },

    close: async () => void (await Promise.all([senders.close(), halfSenders.close()])),
  };
}
