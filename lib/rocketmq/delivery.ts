import type { BrokerMessage } from '../core/envelope.ts';
import type { Subscription } from '../topology/subscription.ts';

/** A message that is hidden from the rest of its group until it is acknowledged or its time is up. */
export interface Delivery {
  message: BrokerMessage;
  /** As the broker counts it, from 1. */
  attempt: number;
  handle: string;
  /** The broker that was asked, whose proxy takes the answer. The message's own place may name another. */
  via: string;
}

export interface ReceiveRequest {
  broker: string;
  count: number;
  /** Once the bodies add up to this, the rest are left to be received again. */
  bytes: number;
  invisibleMs: number;
  /** How long to wait for the first message. */
  waitMs: number;
  /** Ends the wait early. */
  signal?: AbortSignal;
}

/** All that a pump needs of RocketMQ. Failures are thrown as `BrokerError`. */
export interface Receiver {
  endpoint: string;
  namespace: string;
  /** The brokers that hold the topic. Each is received from on its own. */
  brokers: string[];
  /** In an ordered group, each queue's messages come in order. */
  receive(request: ReceiveRequest): Promise<Delivery[]>;
  /** For deliveries of one receive. Gives those that the broker did not take as acknowledged. */
  acknowledge(deliveries: Delivery[]): Promise<Delivery[]>;
  /** Has the broker deliver it again after the delay. It cannot be acknowledged afterwards. */
  release(delivery: Delivery, delayMs: number): Promise<void>;
  close(): Promise<void>;
}

export interface GroupSubscription extends Subscription {
  group: string;
  /** Refuses a broker group that is not orderly. */
  ordered: boolean;
}

export type OpenReceiver = (subscription: GroupSubscription) => Promise<Receiver>;
