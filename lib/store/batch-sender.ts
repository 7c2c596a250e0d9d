import { GetQueueAttributesCommand, SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import type { Platform } from '../aws/platform.ts';
import { createSqsClient } from '../aws/sqs-client.ts';
import type { FifoIds } from '../core/queue-message.ts';

/** The bridge's calls to a stage's SQS queues, by name. Apart from `Queues`, so that its bundle holds no others. */
export interface BatchSender {
  /** Throws unless the queue answers. It sends nothing. */
  check(queue: string): Promise<void>;
  /** One call, which the messages must fit. Reports each that SQS accepts, and then throws if it left one out. */
  send<Message extends { text: string; fifo?: FifoIds }>(
    queue: string,
    messages: Message[],
    onAccepted: (message: Message) => void,
  ): Promise<void>;
}

export function openBatchSender({ aws, resources }: Pick<Platform, 'aws' | 'resources'>): BatchSender {
  const sqs = createSqsClient(aws);
  const urlOf = (queue: string): string => resources.queueUrlPrefix + queue;

  return {
    async check(queue) {
      await sqs.send(new GetQueueAttributesCommand({ QueueUrl: urlOf(queue), AttributeNames: ['QueueArn'] }));
    },
    async send(queue, messages, onAccepted) {
      const Entries = messages.map(({ text, fifo }, index) => ({ Id: String(index), MessageBody: text, ...fifo }));
      const { Successful = [], Failed = [] } = await sqs.send(
        new SendMessageBatchCommand({ QueueUrl: urlOf(queue), Entries }),
      );
      for (const { Id } of Successful) onAccepted(messages[Number(Id)] as (typeof messages)[number]);
      if (Successful.length === messages.length) return;
      throw new Error(
        `SQS refused ${Failed.length} of ${messages.length} messages: ${Failed[0]?.Code}, ${Failed[0]?.Message}`,
      );
    },
  };
}
