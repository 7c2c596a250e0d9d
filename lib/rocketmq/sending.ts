import type { HalfMessage, MessageToSend } from '../core/outgoing-message.ts';

export type OnBroker = (name: string) => void;

/** Sends to one topic. Open it in the invocation that uses it, since the proxy forgets a frozen client. */
export interface Sender {
  /**
   * Resolves once the broker holds the message. It throws a `BrokerError`, whose problem is `refused` if this
   * message can never be sent. After any other, the broker may or may not hold it. `onBroker` is told which of
   * the cluster's brokers is tried.
   */
  send(message: MessageToSend, onBroker?: OnBroker): Promise<{ messageId: string }>;
  close(): Promise<void>;
}

export interface HalfSender {
  sendHalf(message: MessageToSend, onBroker?: OnBroker): Promise<HalfMessage>;
  close(): Promise<void>;
}
