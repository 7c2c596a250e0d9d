import type { SQSRecord } from 'aws-lambda';
import { conflictFailure, conflictsWith } from '../core/conflict.ts';
import type { Envelope } from '../core/envelope.ts';
import { statusOf } from '../core/group-state.ts';
import type { GroupTopology } from '../core/group-topology.ts';
import { type Held, newHeld, opened, parked } from '../core/held.ts';
import type { Marker } from '../core/marker.ts';
import type { Failure } from '../core/queue-message.ts';
import type { Emit } from '../monitoring/emf.ts';
import { toAttributes } from '../store/marshalling.ts';
import type { Services } from '../store/services.ts';
import type { Write } from '../store/writer.ts';
import { nudgeFor } from './held-item.ts';
import type { HeldUpdate } from './held-store.ts';
import { readRecord } from './read-record.ts';

/** Each time, the message has as many receives again as its whole retry policy needs. */
const GIVE_BACK_LIMIT = 5;

/** Turns one message of a DLQ into a ticket, or returns it to its group. Every step can be repeated. */
export async function drainMessage(
  services: Services,
  group: GroupTopology,
  record: SQSRecord,
  emit: Emit,
): Promise<void> {
  const message = await readRecord(record, group, services.bodies);
  // What a nudge is about is in DynamoDB, and the sweep sends another.
  if (message.kind === 'nudge') return;
  const { envelope } = message;
  if (message.kind === 'dead-letter') {
    // The consumer has counted those that it gave up.
    if (message.failure.reason === 'broker') emit({ group: group.group }, { DeadLetters: 1 });
    return openTicket(services, group, envelope, message.failure);
  }

  // SQS redrove it. Only the consumer knows its key, and it gives up by itself once the attempts are spent.
  const now = services.clock.now();
  if (group.ordered) {
    await hold(services, group, envelope, (held) => parked(held, { inLine: true, redriven: true }, now));
    return;
  }
  const running = statusOf(await services.groupStates.get(group.group)) === 'running';
  const givenBack = (message.givenBack ?? 0) + (running ? 1 : 0);
  if (givenBack <= GIVE_BACK_LIMIT) return services.queues(group).giveBack(envelope, givenBack);
  const receives = givenBack * group.queue.maxReceiveCount;
  const text = `SQS delivered this message ${receives} times without a result. See the logs and throttles of ${group.function.name}.`;
  const failure: Failure = {
    reason: 'undeliverable',
    at: now,
    error: { name: 'Undeliverable', message: text },
    attempts: [],
  };
  emit({ group: group.group }, { DeadLetters: 1 });
  return openTicket(services, group, envelope, failure);
}

async function openTicket(
  services: Services,
  group: GroupTopology,
  envelope: Envelope,
  failure: Failure,
): Promise<void> {
  // The broker's own dead letters were overtaken long ago, so they hold nothing up.
  const blocks = group.ordered && group.ordered.afterDeadLetter === 'park' && failure.reason !== 'broker';
  const inLine = blocks && envelope.orderKey !== undefined;
  const notDone: Write[] = failure.marker
    ? [
        {
          ConditionCheck: {
            TableName: services.table.name,
            Key: toAttributes(failure.marker),
            ConditionExpression: 'attribute_not_exists(pk) OR #state <> :done',
            ExpressionAttributeNames: { '#state': 'state' },
            ExpressionAttributeValues: { ':done': { S: 'done' } },
          },
        },
      ]
    : [];
  const now = services.clock.now();
  const result = await hold(services, group, envelope, (held) => opened({ ...held, inLine }, failure, now), notDone);
  if (result !== 'vetoed' || !failure.marker) return;

  // Its key was handled while it was in the DLQ, but perhaps with another payload.
  const marker = await services.table.get<Marker>(failure.marker);
  if (!marker || !conflictsWith(marker, { ...envelope, payloadDigest: failure.payloadDigest })) return;
  const conflict = { ...conflictFailure(marker, now), attempts: failure.attempts };
  await hold(services, group, envelope, (held) => opened(held, conflict, now));
}

/** Creates the record. One that exists is left as it is: whatever it waits for will settle it. */
async function hold(
  services: Services,
  group: GroupTopology,
  envelope: Envelope,
  change: (held: Held) => Held,
  also: Write[] = [],
): Promise<HeldUpdate['result']> {
  const { held: store, gates, clock } = services;
  const queues = services.queues(group);
  const created = newHeld(group.group, await store.preserve(group.group, envelope), clock.now());
  const { held, result } = await store.update(
    group.group,
    envelope.id,
    (found) => (found ? undefined : change(created)),
    also,
  );
  if (result === 'written' && held?.failure) {
    const { key, failure } = held;
    services.log.warn('Ticket opened', {
      group: group.group,
      ticket: held.id,
      key,
      messageId: envelope.messageId,
      reason: failure.reason,
    });
  }

  const nudge = held && nudgeFor(held);
  if (nudge) await queues.nudge(nudge);
  // Still its holder, so it did not join the line: its key was handled after all, or its ticket was closed before.
  if ((await gates.releaseIfHeld(group.group, envelope)) === 'line')
    await queues.nudge({ held: envelope.id, orderKey: envelope.orderKey });
  return result;
}
