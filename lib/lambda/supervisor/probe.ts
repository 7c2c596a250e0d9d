import { InvokeCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import type { Message } from '@aws-sdk/client-sqs';
import type { SQSBatchResponse } from 'aws-lambda';
import { SECOND_MS } from '../../core/duration.ts';
import type { ProbeAllowance, ProbeResult } from '../../core/probe.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

const RECEIVES = 50;
const SEARCH_MS = 30 * SECOND_MS;

/**
 * Tries one untried message, and one that has failed before, while the group's mapping stays off. Switching the
 * mapping on instead would pull the whole backlog through the function, and burn a receive of each message.
 */
export async function probe(
  stores: Stores,
  lambda: LambdaClient,
  group: GroupTopology,
): Promise<ProbeResult['verdict']> {
  const { clock } = stores;
  const queues = stores.queues(group);
  const stopAt = clock.now() + SEARCH_MS;
  let left: ProbeAllowance = { untried: 1, tried: 1 };

  for (let receive = 0; receive < RECEIVES && clock.now() < stopAt; receive++) {
    // In a FIFO queue the followers of a failing message would only use up their receives.
    const messages = await queues.receive(group.ordered ? 1 : 10);
    if (messages.length === 0) break;
    const response = await invoke(lambda, group, messages, left);
    if (!response) break;
    const failed = new Set(response.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
    const acknowledged = messages.filter(({ MessageId = '' }) => !failed.has(MessageId));
    await queues.remove(acknowledged.map(({ ReceiptHandle = '' }) => ReceiptHandle));
    if (response.probe.verdict !== 'unknown') return response.probe.verdict;
    left = { untried: 1, tried: response.probe.left.tried };
  }
  return 'unknown';
}

/** Undefined when the function crashed. Its messages come back after the visibility timeout. */
async function invoke(
  lambda: LambdaClient,
  group: GroupTopology,
  messages: Message[],
  probe: ProbeAllowance,
): Promise<(SQSBatchResponse & { probe: ProbeResult }) | undefined> {
  const Records = messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
    messageId: MessageId,
    receiptHandle: ReceiptHandle,
    body: Body,
    attributes: Attributes,
    messageAttributes: {},
    eventSource: 'aws:sqs',
  }));
  const { FunctionError, Payload } = await lambda.send(
    new InvokeCommand({ FunctionName: group.function.name, Payload: JSON.stringify({ Records, probe }) }),
    { requestTimeout: (group.function.timeout + 15) * SECOND_MS },
  );
  return FunctionError || !Payload ? undefined : JSON.parse(Payload.transformToString());
}
