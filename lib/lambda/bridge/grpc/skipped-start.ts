import { MINUTE_MS } from '../../../core/duration.ts';
import { mqadmin } from '../../../rocketmq/broker-error.ts';
import type { Delivery, Receiver } from '../../../rocketmq/delivery.ts';
import { inNamespace } from '../../../rocketmq/namespace.ts';
import type { PumpRun } from '../pump-run.ts';

/** A bridge that was reading the topic would have had the message long before this. */
const STALE_MS = 10 * MINUTE_MS;

/**
 * A proxy starts a new reader of an old `%DLQ%` topic at its last message, and has no call to set or learn an offset.
 * The only trace is a first dead letter that is old, and not the first of its queue. A long outage leaves it too.
 */
export function watchForSkippedStart(
  { namespace }: Receiver,
  { pump, report, clock }: PumpRun,
): (deliveries: Delivery[]) => void {
  let watching = pump.reads === 'dead-letters';
  return ([first]) => {
    if (!watching || !first) return;
    watching = false;
    const { place, storedAt } = first.message;
    if (place.offset === 0 || clock.now() - storedAt < STALE_MS) return;
    const { group, topic } = pump.source;
    report.log.warn("The bridge may have skipped the broker's older dead letters", {
      broker: place.broker,
      atMost: place.offset,
      fix: mqadmin.moveGroup(inNamespace(namespace, group), inNamespace(namespace, topic), 0),
    });
  };
}
