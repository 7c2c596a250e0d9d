import type { MetricName } from '../aws/emf.ts';
import type { Seconds } from '../core/duration.ts';
import { receiveBackoff } from '../core/retry-levels.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { functionSeries, mappingSeries, ownSeries, type Series, type Signal } from './series.ts';

export const STANDSTILL_TITLE = 'Receiving messages and finishing none';

/**
 * 1 for a period in which a running group finished nothing, and its deliveries failed with no recorded cause:
 *
 *   most were sent back by a failing store                      the consumer says so itself
 *   Lambda saw them fail, and the consumer explained none       it crashed, or never started
 *
 * It counts failures and not polls, since a polled message may only be in a batch window or with a slow handler.
 * These are the ten metrics that an alarm can read.
 */
export function standstill({ prefix, group, function: { name } }: GroupTopology): Signal {
  const own = (metric: MetricName): Series => ownSeries(prefix, metric, { group });
  const total = (...ids: string[]): string => `(${ids.map((id) => `FILL(${id}, 0)`).join(' + ')})`;
  const finishedOrStopped = total('deleted', 'handled', 'paused', 'breaker');
  const explained = total('retries', 'waits');
  const storeFails = `${total('store')} > ${explained}`;
  const silent = `(${total('failed', 'errors', 'throttles')} > 0) AND (${explained} == 0)`;
  return {
    expression: `IF((${finishedOrStopped} == 0) AND ((${storeFails}) OR (${silent})), 1, 0)`,
    using: {
      // Every way to finish ends in a delete: handled, a duplicate, parked or given up.
      deleted: mappingSeries('DeletedEventCount'),
      // A consumer that has to exit deletes its messages itself.
      handled: own('Handled'),
      paused: own('Paused'),
      breaker: own('BreakerOpen'),
      retries: own('Retries'),
      waits: own('Waits'),
      store: own('StoreFailures'),
      failed: mappingSeries('FailedInvokeEventCount'),
      // Lambda does not document that the mapping's failures include these two.
      errors: functionSeries(name, 'Errors'),
      throttles: functionSeries(name, 'Throttles'),
    },
  };
}

/** The longest that a message stays away after such a failure: hidden by the consumer, or by the queue if that died. */
export function longestRedelivery({ queue, function: { timeout } }: GroupTopology): Seconds {
  return Math.max(timeout + receiveBackoff(queue.maxReceiveCount), queue.visibilityTimeout);
}
