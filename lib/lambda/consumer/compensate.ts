import { afterCompensation } from '../../core/after-held-run.ts';
import type { Held } from '../../core/held.ts';
import type { Delivery } from '../../core/job.ts';
import { jobOfHeld } from '../../core/job.ts';
import { DEFAULT_DELAYS } from '../../core/retry-levels.ts';
import type { Invocation } from './invocation.ts';
import { type Disposition, dispositionOf, processJob } from './process-job.ts';

/** Runs a ticket's compensation, and writes its end on the ticket. */
export async function compensate(invocation: Invocation, held: Held, delivery: Delivery): Promise<Disposition> {
  const { stores, group } = invocation;
  const result = await processJob(invocation, {
    ...jobOfHeld(held, delivery),
    purpose: 'compensate',
    // Retries of its own: a consumer that allows its handler none still wants its compensation to get through.
    delays: DEFAULT_DELAYS,
    cause: held.failure?.error,
  });
  if (result.outcome === 'suspect') return result;

  const at = stores.clock.now();
  const failure = result.outcome === 'dead-letter' ? result.failure : undefined;
  const disposition = dispositionOf(result);
  if (disposition === 'acknowledge') {
    const end = failure ?? (result.outcome === 'compensated' ? 'compensated' : 'needless');
    await stores.held.update(group.group, held.id, (current) => current && afterCompensation(current, end, at));
  }
  const compensation = failure?.reason !== 'conflict';
  invocation.report.event({ ...result, group: group.group, envelope: held.envelope, compensation });
  return disposition;
}
