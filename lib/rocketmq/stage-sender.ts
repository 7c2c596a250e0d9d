import type { HalfMessage, KeepQueues, MessageToSend } from '../core/outgoing-message.ts';
import { type Connection, isClassic } from './connection.ts';
import { sendingDueMessages } from './due-messages.ts';
import { openSender, type Sender } from './sender.ts';
import { openHalfSender } from './transactions.ts';

/** How a stage recognises its own half messages, and answers the broker about them. */
export interface CheckBacks {
  marked(message: MessageToSend): MessageToSend;
  /** Never fails. */
  answer(half: HalfMessage): Promise<void>;
}

export interface SendingStage {
  transactionalTopics: readonly string[];
  checkBacks: CheckBacks;
  keepQueues: KeepQueues;
}

/** A sender for a topic of any type. */
export async function openStageSender(stage: SendingStage, connection: Connection, topic: string): Promise<Sender> {
  const sender = await openByType(stage, connection, topic);
  return isClassic(connection) ? sender : sendingDueMessages(sender);
}

/** A TRANSACTION topic takes only half messages, so each is committed at once. */
async function openByType(
  { transactionalTopics, checkBacks, keepQueues }: SendingStage,
  connection: Connection,
  topic: string,
): Promise<Sender> {
  if (!transactionalTopics.includes(topic)) return openSender(connection, topic, { keepQueues });
  const answer = (half: HalfMessage): void => void checkBacks.answer(half);
  const { sendHalf, close } = await openHalfSender(connection, topic, answer, { keepQueues });
  return {
    close,
    async send(message, onBroker) {
      const { messageId, end } = await sendHalf(checkBacks.marked(message), onBroker);
      await end('committed');
      return { messageId };
    },
  };
}
