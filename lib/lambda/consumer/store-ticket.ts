import type { Envelope } from '../../core/envelope.ts';
import { type Held, newHeld, opened } from '../../core/held.ts';
import type { Failure } from '../../core/queue-message.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** Opens a ticket for a key that is done, without the DLQ. False if there was a record already. */
export async function storeTicket(
  { stores, group: { group } }: { stores: Stores; group: GroupTopology },
  envelope: Envelope,
  failure: Failure,
  ifExists?: (held: Held, failure: Failure) => Held,
): Promise<boolean> {
  const now = stores.clock.now();
  const created = newHeld(group, await stores.held.preserve(group, envelope), now);
  let isNew = false;
  await stores.held.update(group, envelope.id, (found) => {
    isNew = !found;
    return found ? ifExists?.(found, failure) : opened(created, failure, now);
  });
  const { key, reason } = failure;
  if (isNew)
    stores.log.warn('Ticket opened', { group, ticket: envelope.id, key, messageId: envelope.messageId, reason });
  return isNew;
}
