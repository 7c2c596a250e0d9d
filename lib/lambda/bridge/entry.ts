import { type BrokerMessage, type Envelope, toEnvelope } from '../../core/envelope.ts';
import { orderKeyOf } from '../../core/order-key.ts';
import { bridgedFifoIds, encodeQueueMessage, type FifoIds, type QueueMessage } from '../../core/queue-message.ts';
import type { Delivery } from '../../rocketmq/delivery.ts';
import type { Pump } from './pump-plan.ts';

/** A delivery on its way into SQS. */
export interface Entry {
  delivery: Delivery;
  envelope: Envelope;
  text: string;
  bytes: number;
  fifo?: FifoIds;
  accepted: boolean;
  failures: number;
}

export function toEntry(delivery: Delivery, pump: Pump, now: number): Entry {
  const { ordered } = pump.group;
  const message = pump.deadLetters ? withOriginalTopic(delivery.message, pump) : delivery.message;
  const envelope = toEnvelope(message, now, ordered ? orderKeyOf(message, ordered.by) : undefined);
  const text = encodeQueueMessage(pump.deadLetters ? deadLetter(envelope, pump, now) : { kind: 'message', envelope });
  const fifo = pump.queue.fifo ? bridgedFifoIds(envelope) : undefined;
  return { delivery, envelope, text, bytes: Buffer.byteLength(text), fifo, accepted: false, failures: 0 };
}

/** The broker does not say where a dead letter came from, but a group with one topic leaves no doubt. */
function withOriginalTopic(message: BrokerMessage, { group, source }: Pump): BrokerMessage {
  const [only, another] = group.subscriptions.filter(({ site }) => site === source.site);
  return only && !another ? { ...message, topic: only.topic } : message;
}

function deadLetter(envelope: Envelope, { source }: Pump, at: number): QueueMessage {
  const unknownTopic = envelope.topic === source.topic;
  const message =
    `The broker moved this message to ${source.topic}, because it was received again and again and never acknowledged.` +
    (unknownTopic ? ' Its topic is unknown, so a replay cannot tell whether its key was handled already.' : '');
  const error = { name: 'BrokerDeadLetter', message };
  return { kind: 'dead-letter', envelope, failure: { reason: 'broker', at, error, attempts: [] } };
}
