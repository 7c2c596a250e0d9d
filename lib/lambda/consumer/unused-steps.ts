import type { Envelope } from '../../core/envelope.ts';
import { clip } from '../../core/error-report.ts';
import type { Marker } from '../../core/marker.ts';
import { namesOf } from '../../core/steps.ts';
import { openIncomplete } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';

/**
 * The commit names such steps in its marker, so if the function dies before the ticket, the redelivery makes it.
 * They are not compensated: under a key that was forgotten, the call may have repeated a charge that is due.
 */
export async function ticketUnusedSteps(invocation: Invocation, envelope: Envelope, marker: Marker): Promise<void> {
  const { unusedSteps, skipped, message } = marker;
  if (!unusedSteps || message.id !== envelope.id) return;
  const steps = `the steps ${clip(namesOf(unusedSteps), 200)} had begun`;
  const why = skipped ? `its writes were skipped: ${skipped}` : 'the run that committed did not ask for them.';
  const error = { name: 'UnusedSteps', message: `${steps}, but ${why} Undo them by hand if they are not due.` };
  await openIncomplete(invocation, envelope, marker, { error, steps: unusedSteps });
}
