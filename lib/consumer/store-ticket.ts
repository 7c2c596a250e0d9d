import type { Envelope } from '../core/envelope.ts';
import { type Held, newHeld, opened } from '../core/held.ts';
import type { Failure } from '../core/queue-message.ts';
import type { Instance } from './invocation.ts';

/** Opens a ticket for a key that is done, without the DLQ. False if there was a record already. */
export async function storeTicket(
  { services, group: { group } }: Pick<Instance, 'services' | 'group'>,
  envelope: Envelope,
  failure: Failure,
  ifExists?: (held: Held, failure: Failure) => Held,
): Promise<boolean> {
  const now = services.clock.now();
  const created = newHeld(group, await services.held.preserve(group, envelope), now);
  let isNew = false;
  await services.held.update(group, envelope.id, (found) => {
    isNew = !found;
    return found ? ifExists?.(found, failure) : opened(created, failure, now);
  });
  const { key, reason } = failure;
  if (isNew)
    services.log.warn('Ticket opened', { group, ticket: envelope.id, key, messageId: envelope.messageId, reason });
  return isNew;
}
