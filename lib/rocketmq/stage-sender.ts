import type { HalfMessage, MessageToSend } from '../core/outgoing-message.ts';
import type { Connection } from './connection.ts';
import { openSender, type Sender } from './sender.ts';
import { openHalfSender } from './transactions.ts';

/** How a stage recognises its own half messages, and answers the broker about them. */
export interface CheckBacks {
  marked(message: MessageToSend): MessageToSend;
  /** Never fails. */
  answer(half: HalfMessage): Promise<void>;
}

/** A sender for a topic of any type. A TRANSACTION topic takes only half messages, so each is committed at once. */
export async function openStageSender(
  checkBacks: CheckBacks,
  transactionalTopics: readonly string[],
  connection: Connection,
  topic: string,
): Promise<Sender> {
  if (!transactionalTopics.includes(topic)) return openSender(connection, topic);
  const { sendHalf, close } = await openHalfSender(connection, topic, (half) => void checkBacks.answer(half));
  return {
    close,
    async send(message, onBroker) {
      const { messageId, end } = await sendHalf(checkBacks.marked(message), onBroker);
      await end('committed');
      return { messageId };
    },
  };
}
