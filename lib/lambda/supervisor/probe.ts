import { InvokeCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import type { Message } from '@aws-sdk/client-sqs';
import type { SQSBatchResponse } from 'aws-lambda';
import { SECOND_MS } from '../../core/duration.ts';
import { MOST_OUTAGE_ERRORS, type ProbeAllowance, type ProbeResult, type ProbeRound } from '../../core/probe.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** Enough to find the untried messages among some thousand that have failed. */
const RECEIVES = 600;
const SEARCH_MS = 45 * SECOND_MS;

/**
 * Tries messages until they succeed or the allowance is used up, while the group's mapping stays off. Switching the
 * mapping on instead would pull the whole backlog through the function, and burn a receive of each message.
 */
export async function probe(
  stores: Stores,
  lambda: LambdaClient,
  group: GroupTopology,
  allowance: ProbeAllowance,
): Promise<ProbeRound> {
  const { clock } = stores;
  const queues = stores.queues(group);
  const stopAt = clock.now() + SEARCH_MS;
  let round: ProbeRound = { left: allowance, verdict: 'unknown', starved: false };
  let outageErrorsLeft = MOST_OUTAGE_ERRORS;

  for (let receive = 0; receive < RECEIVES && clock.now() < stopAt; receive++) {
    const messages = await queues.receive(Math.min(outageErrorsLeft, group.mapping.batchSize));
    if (messages.length === 0) return { ...round, starved: true };
    const before = round;
    const response = await invoke(lambda, group, messages, round.left);
    if (response) {
      const failed = new Set(response.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
      const acknowledged = messages.filter(({ MessageId = '' }) => !failed.has(MessageId));
      await queues.remove(acknowledged.map(({ ReceiptHandle = '' }) => ReceiptHandle));
      const { left, verdict } = response.probe;
      round = {
        ...round,
        left,
        verdict: verdict === 'unknown' || round.verdict === 'healthy' ? round.verdict : verdict,
      };
    }
    // A crash leaves no count, and may be as hard on the dependency as any error.
    outageErrorsLeft -= response ? (response.probe.outageErrors ?? 0) : messages.length;
    // Among poison the breaker would open again at once, so the healthy messages get further by being probed.
    const recovered = round.verdict === 'healthy' && round.left.untried === before.left.untried;
    if (recovered || round.left.untried <= 0 || outageErrorsLeft <= 0) break;
  }
  return round;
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
