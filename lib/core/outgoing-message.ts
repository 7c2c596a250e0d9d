/** A message to publish. */
export interface OutgoingMessage<Topic extends string = string> {
  topic: Topic;
  tag?: string;
  /** RocketMQ's search keys, such as an order's ID. */
  key?: string | readonly string[];
  /** Text and bytes are sent as they are, and anything else as JSON. */
  body: unknown;
  properties?: Record<string, string>;
  /** For a FIFO topic: messages of one group go out in order. */
  messageGroup?: string;
  /** When to deliver it, in epoch milliseconds and up to a year ahead. The outbox holds it until then. */
  deliverAt?: number;
}

/** Carries `deliverAt` over gRPC where the topic or the broker takes no delivery time. */
export const DELIVER_AT_PROPERTY = 'splashdownDeliverAt';

export const isDue = ({ deliverAt = 0 }: Pick<OutgoingMessage, 'deliverAt'>, now: number): boolean => deliverAt <= now;

/** A message that is ready for the broker. */
export interface EncodedMessage extends OutgoingMessage {
  key: string[];
  body: Uint8Array;
  properties: Record<string, string>;
}

/** The topic is the sender's. */
export type MessageToSend = Omit<OutgoingMessage, 'topic' | 'body'> & {
  body: Uint8Array;
  /** The same for every try of one message. The classic protocol makes the message's ID from it. */
  identity?: string;
};

/** How many queues of a topic one broker has. */
export interface BrokerQueues {
  broker: string;
  queues: number;
}

/** The queues that a topic's message groups are spread over, and how an operator has them chosen anew. */
export interface KeptQueues {
  brokers: BrokerQueues[];
  howToReset: string;
}

/** Gives the queues that were first recorded for the topic at these name servers. `current` is recorded if none were. */
export type KeepQueues = (nameServers: string[], topic: string, current: BrokerQueues[]) => Promise<KeptQueues>;

/** A message that the broker holds, and shows to no consumer until it is committed. */
export interface HalfMessage {
  messageId: string;
  properties: Record<string, string>;
  end(outcome: 'committed' | 'rolled-back'): Promise<void>;
}
