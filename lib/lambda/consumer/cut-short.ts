import type { Envelope } from '../../core/envelope.ts';
import { envelopeToRun } from '../../core/held.ts';
import type { Delivery } from '../../core/job.ts';
import type { Marker } from '../../core/marker.ts';
import type { Receive } from '../../core/queue-message.ts';
import { nudgedRuns } from '../../store/nudged-runs.ts';
import { openIncomplete } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';

// Invocation middleware's `after` runs between the commits and the answer to Lambda. So each commit names its
// delivery in the marker. If that very SQS message comes back, there was no answer, and the hook may not have run.
// One that SQS has redriven may be that message under a new ID.

const UNFINISHED = {
  name: 'Unfinished',
  message: "its invocation ended without a result, so the invocation middleware's after may not have run.",
};

export async function ticketIfCutShort(
  invocation: Invocation,
  envelope: Envelope,
  marker: Marker,
  delivery: Receive & Pick<Delivery, 'redriven'>,
): Promise<void> {
  const committed = marker.delivery;
  if (!committed || marker.message.id !== envelope.id) return;
  const cameBack =
    committed.sqsMessageId === delivery.sqsMessageId
      ? committed.receiveCount < delivery.receiveCount
      : delivery.redriven;
  if (cameBack) await openIncomplete(invocation, envelope, marker, { error: UNFINISHED });
}

export async function checkNudgedRuns(invocation: Invocation, delivery: Delivery): Promise<void> {
  const { table, held: store } = invocation.stores;
  const { group } = invocation.group;
  for await (const run of nudgedRuns(table, { group, ...delivery })) {
    const [held, marker] = await Promise.all([store.get(group, run.id), table.get<Marker>(run.marker)]);
    if (held && marker) await ticketIfCutShort(invocation, envelopeToRun(held), marker, delivery);
  }
}
