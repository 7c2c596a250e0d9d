import type { EncodedMessage } from '../core/outgoing-message.ts';
import type { OpenSender } from '../lambda/relay/relay-senders.ts';
import type { Stage } from '../operations/stage.ts';
import { broadcast, toBrokerMessage } from './pipeline-input.ts';

/** Senders without a broker. */
export function localSenders(stage: Stage): OpenSender {
  return async (_, topic) => ({
    async send({ key = [], identity: _, ...sent }) {
      const message = toBrokerMessage(stage, { ...sent, topic, keys: [key].flat() });
      await broadcast(stage, message);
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
