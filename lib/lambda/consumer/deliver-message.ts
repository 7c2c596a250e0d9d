import type { Envelope } from '../../core/envelope.ts';
import { opened } from '../../core/held.ts';
import type { Delivery, Job } from '../../core/job.ts';
import { REPLAY_PROPERTY, replayMark } from '../../core/replay-mark.ts';
import { memoryOfSparseKeys } from './body-budget.ts';
import type { Invocation } from './invocation.ts';
import { parkInLine } from './parking.ts';
import { type Processed, processJob } from './process-job.ts';
import { readContents } from './read-payload.ts';

/** Reading before the gate is outside the batch's budget. */
const LIGHT_BYTES = 2 ** 20;

/** Handles a message from the bridge: through its gate, if the group is ordered, and to the DLQ, if it is given up. */
export async function deliverMessage(
  invocation: Invocation,
  envelope: Envelope,
  delivery: Delivery,
  givenBack: boolean,
): Promise<Processed> {
  const { group, stores, queues } = invocation;
  const { receiveCount } = delivery;
  const mark = envelope.properties[REPLAY_PROPERTY];
  if (mark && mark === replayMark(group.group, envelope)) return { outcome: 'duplicate', differs: false };

  // The gate names the marker where it can, so that it is freed if this is a stale delivery that dies.
  const contents = mayReadBeforeGate(invocation, envelope, receiveCount)
    ? await readContents(invocation, envelope)
    : undefined;
  const marker = contents && 'markerKey' in contents ? contents.markerKey : undefined;
  const gate = group.ordered ? await stores.gates.take(group.group, envelope, marker) : undefined;
  if (group.ordered && !gate) return parkInLine(invocation, envelope);

  const fresh = receiveCount === 1 && !givenBack;
  const job: Job = { envelope, purpose: 'handle', delays: group.retryDelays, receiveCount, fresh };
  if (invocation.hasAfterHook) job.delivery = delivery;
  const result = await processJob(invocation, job, contents);
  if (result.outcome === 'retry' || result.outcome === 'wait' || result.outcome === 'suspect') return result;
  if (result.outcome === 'dead-letter' && result.failure.reason === 'conflict') {
    await stores.held.create(group.group, envelope, (held) => opened(held, result.failure, held.heldAt));
  } else if (result.outcome === 'dead-letter' && !result.failure.ticket) {
    // A copy is not sent: the message that it copies stays in the queue until the DLQ has it.
    await queues.deadLetter(envelope, result.failure);
    // The gate stays shut until the drain has made the ticket the head of the line.
    if (group.ordered && group.ordered.afterDeadLetter === 'park') return result;
  }
  if (gate && (await stores.gates.release(gate)) === 'line')
    await queues.nudge({ held: envelope.id, orderKey: envelope.orderKey });
  return result;
}

/** SQS must not redrive a message that never got as far as its gate, so nothing that is apt to fail comes first. */
function mayReadBeforeGate({ consumer, group }: Invocation, { body }: Envelope, receiveCount: number): boolean {
  const light = 'base64' in body || ('text' in body && memoryOfSparseKeys(Buffer.from(body.text)) < LIGHT_BYTES);
  const plain = light && typeof consumer.options.decode !== 'function';
  return plain && receiveCount <= group.queue.maxReceiveCount / 2;
}
