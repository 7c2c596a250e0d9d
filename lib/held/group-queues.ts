import { randomUUID } from 'node:crypto';
import type { Hiding, Queues } from '../aws/queues.ts';
import type { Envelope } from '../core/envelope.ts';
import type { GroupTopology, QueueTopology } from '../core/group-topology.ts';
import { encodeQueueMessage, type Failure, fifoIds, type QueueMessage } from '../core/queue-message.ts';
import { LONGEST_DELAY } from '../core/retry-levels.ts';
import type { Nudge } from './due.ts';

/** What Splashdown itself does with a group's queue and DLQ. */
export interface GroupQueues {
  nudge(nudge: Nudge): Promise<void>;
  deadLetter(envelope: Envelope, failure: Failure): Promise<void>;
  /** Only for a standard queue: in a FIFO queue the tail would be out of order. */
  giveBack(envelope: Envelope, givenBack: number): Promise<void>;
  /** A retry is a change of visibility. If the message comes back at another time, its marker decides. */
  hide(messages: Hiding[]): Promise<void>;
  /** Acknowledges messages, where no answer to Lambda will. */
  remove(receiptHandles: string[]): Promise<void>;
  isDeadLetterQueueEmpty(): Promise<boolean>;
}

export function groupQueues(queues: () => Promise<Queues>, { queue, deadLetterQueue }: GroupTopology): GroupQueues {
  async function send({ name, fifo }: QueueTopology, orderKey: string, message: QueueMessage): Promise<void> {
    // A new ID each time: SQS would drop a second send within five minutes, and report success.
    await (await queues()).send(name, encodeQueueMessage(message), fifo ? fifoIds(orderKey, randomUUID()) : undefined);
  }
  // SQS counts its 12 hours from the receive, which can be a whole visibility timeout ago.
  const longest = LONGEST_DELAY - queue.visibilityTimeout;
  const bounded = (message: Hiding): Hiding => ({
    ...message,
    delay: Math.min(Math.max(Math.ceil(message.delay), 0), longest),
  });
  return {
    nudge: (nudge) => send(queue, nudge.orderKey ?? nudge.held, { kind: 'nudge', ...nudge }),
    giveBack: (envelope, givenBack) => send(queue, envelope.id, { kind: 'message', envelope, givenBack }),
    deadLetter: (envelope, failure) =>
      send(deadLetterQueue, envelope.orderKey ?? envelope.id, { kind: 'dead-letter', envelope, failure }),
    async hide(messages) {
      if (messages.length > 0) await (await queues()).hide(queue.name, messages.map(bounded));
    },
    remove: async (receiptHandles) => (await queues()).remove(queue.name, receiptHandles),
    isDeadLetterQueueEmpty: async () => (await queues()).isEmpty(deadLetterQueue.name),
  };
}
