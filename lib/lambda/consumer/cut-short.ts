import { DAY_MS, SECOND_MS } from '../../core/duration.ts';
import type { Envelope } from '../../core/envelope.ts';
import { envelopeToRun } from '../../core/held.ts';
import { expiryAfter, type Item, type ItemKey, stamp } from '../../core/item.ts';
import type { Delivery, Marker } from '../../core/marker.ts';
import { openIncomplete } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';

// Invocation middleware's `after` runs between the commits and the answer to Lambda. So each commit names its
// delivery in the marker. If that very SQS message comes back, there was no answer, and the hook may not have run.

/** A held message that a nudge ran. Its record may be closed by the time that the nudge comes back. */
interface NudgedRun extends Item {
  marker: ItemKey;
}

const UNFINISHED = {
  name: 'Unfinished',
  message: "its invocation ended without a result, so the invocation middleware's after may not have run.",
};
/** As long as SQS keeps the nudge. */
const KEPT_SECONDS = (14 * DAY_MS) / SECOND_MS;

export const hasAfterHook = ({ consumer }: Invocation): boolean =>
  Boolean(consumer.options.middleware?.invocation?.some(({ after }) => after));

const partitionOf = ({ group }: Invocation, { sqsMessageId }: Delivery): string =>
  `${group.group}#nudged#${sqsMessageId}`;

export async function ticketIfCutShort(
  invocation: Invocation,
  envelope: Envelope,
  marker: Marker,
  delivery: Delivery,
): Promise<void> {
  const committed = marker.delivery;
  if (
    committed?.sqsMessageId === delivery.sqsMessageId &&
    committed.receiveCount < delivery.receiveCount &&
    marker.message.id === envelope.id
  )
    await openIncomplete(invocation, envelope, marker, UNFINISHED);
}

/** Before the run, since the function may die just after its commit. */
export async function noteNudgedRun(
  invocation: Invocation,
  delivery: Delivery,
  id: string,
  marker: ItemKey,
): Promise<void> {
  const { table, clock } = invocation.stores;
  const expiresAt = expiryAfter(clock.now(), KEPT_SECONDS);
  await table.write([
    table.put(stamp<NudgedRun>({ pk: partitionOf(invocation, delivery), sk: id, marker, expiresAt })),
  ]);
}

export async function checkNudgedRuns(invocation: Invocation, delivery: Delivery): Promise<void> {
  const { table, held: store } = invocation.stores;
  const values = { ':pk': partitionOf(invocation, delivery) };
  for await (const run of table.queryAll<NudgedRun>({
    KeyConditionExpression: 'pk = :pk',
    values,
    ConsistentRead: true,
  })) {
    const [held, marker] = await Promise.all([
      store.get(invocation.group.group, run.sk),
      table.get<Marker>(run.marker),
    ]);
    if (held && marker) await ticketIfCutShort(invocation, envelopeToRun(held), marker, delivery);
  }
}
