import { randomUUID } from 'node:crypto';
import { toEnvelope } from '../../lib/core/envelope.ts';
import { encodeQueueMessage } from '../../lib/core/queue-message.ts';
import type { Consumer } from '../../lib/lambda/consumer/definition.ts';
import type { ConsumerEvent } from '../../lib/lambda/consumer/events.ts';
import { createConsumerHandler } from '../../lib/lambda/consumer/handler.ts';
import { toBrokerMessage } from '../../lib/local/pipeline-input.ts';
import type { Harness } from './harness.ts';

/**
 * Hands one PAID message to a new instance of a function, past the queue and the poller. The instance's timers never
 * fire, as in a process that is frozen, so a test decides how deliveries overlap.
 */
export async function deliver(
  harness: Harness,
  consumer: Consumer,
  payload,
  { receiveCount = 1, remaining = 30_000 } = {},
) {
  const [group] = harness.topology.groups;
  const clock = {
    now: harness.clock.now,
    sleep: (_, signal) => new Promise((resolve) => signal.addEventListener('abort', resolve)),
  };
  const events: ConsumerEvent[] = [];
  const platform = { ...harness.platformFor(group.function.name), clock };
  const handler = createConsumerHandler(consumer, group, platform, (event) => events.push(event));
  const body = Buffer.from(JSON.stringify(payload));
  const message = toBrokerMessage(harness.stage, { topic: group.subscriptions[0].topic, tag: 'PAID', body });
  const record = {
    messageId: randomUUID(),
    receiptHandle: 'none',
    body: encodeQueueMessage({ kind: 'message', envelope: toEnvelope(message, clock.now()) }),
    attributes: { ApproximateReceiveCount: String(receiveCount) },
  };
  const { batchItemFailures } = await handler({ Records: [record] }, { getRemainingTimeInMillis: () => remaining });
  return { acknowledged: batchItemFailures.length === 0, ...events[0] };
}
