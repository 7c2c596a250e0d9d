import type { BrokerMessage } from '../core/envelope.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import type { OpenSender } from '../lambda/relay/relay-senders.ts';
import type { Stage } from '../operations/stage.ts';
import { broadcast, toBrokerMessage } from './pipeline-input.ts';

/** Takes the place of a broker. `identity` is the relay's name for the message. */
export type Publish = (stage: Stage, message: BrokerMessage, identity?: string) => Promise<unknown>;

/** Senders without a broker. */
export function localSenders(stage: Stage, publish: Publish = broadcast): OpenSender {
  return async (_, topic) => ({
    async send({ key = [], identity, ...sent }) {
      const message = toBrokerMessage(stage, { ...sent, topic, keys: [key].flat() });
      await publish(stage, message, identity);
      return { messageId: message.messageId };
    },
    close: async () => {},
  });
}

/** A broker keeps real time. What is due on a clock that skipped ahead must be due there too. */
export function inRealTime(openSender: OpenSender): OpenSender {
  return async (connection, topic) => {
    const sender = await openSender(connection, topic);
    return {
      send: ({ deliverAt, ...message }, onBroker) =>
        sender.send({ ...message, deliverAt: deliverAt && Math.min(deliverAt, Date.now()) }, onBroker),
      close: () => sender.close(),
    };
  };
}

export function recorded(openSender: OpenSender, sent: EncodedMessage[]): OpenSender {
  return async (connection, topic) => {
    const sender = await openSender(connection, topic);
    return {
      async send({ identity, ...message }, onBroker) {
        const receipt = await sender.send({ ...message, identity }, onBroker);
        sent.push({ ...message, topic, key: [message.key ?? []].flat(), properties: message.properties ?? {} });
        return receipt;
      },
      close: () => sender.close(),
    };
  };
}
