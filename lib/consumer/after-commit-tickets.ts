import type { Envelope } from '../core/envelope.ts';
import { newHeld, opened } from '../core/held.ts';
import type { Failure } from '../core/queue-message.ts';
import type { Instance } from './invocation.ts';

/** Opens a ticket for a key that is done, without the DLQ. A record that exists is left as it is. */
export async function openTicket(
  { services, group: { group } }: Instance,
  envelope: Envelope,
  failure: Failure,
): Promise<void> {
  const now = services.clock.now();
  const created = newHeld(group, await services.held.preserve(group, envelope), now);
  const { result } = await services.held.update(group, envelope.id, (found) =>
    found ? undefined : opened(created, failure, now),
  );
  if (result !== 'written') return;
  const { key, reason } = failure;
  services.log.warn('Ticket opened', { group, ticket: envelope.id, key, messageId: envelope.messageId, reason });
}
