import type { HalfMessage, KeepQueues, MessageToSend } from '../core/outgoing-message.ts';
import { BrokerError } from './broker-error.ts';

export type OnBroker = (name: string) => void;

export interface SenderOptions {
  /** For the classic protocol. Without it, a sender remembers the queues of message groups only while it is open. */
  keepQueues?: KeepQueues;
}

/** The queue of a message group takes nothing for now. Other groups may be fine. */
export class QueueUnavailable extends BrokerError {
  constructor(message: string) {
    super('failed', message);
  }
}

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
