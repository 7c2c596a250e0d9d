import type { Clock } from '../../core/clock.ts';
import type { Delivery, Receiver } from '../../rocketmq/delivery.ts';
import type { Destination } from './destination.ts';
import { toEntry } from './entry.ts';
import type { Pump } from './pump-plan.ts';
import type { PumpReport } from './pump-report.ts';
import { redeliveryDelayMs, safeToAcknowledge } from './send-rules.ts';
import type { Valve } from './valve.ts';

export interface Forwarding {
  pump: Pump;
  destination: Destination;
  valve: Valve;
  report: PumpReport;
  clock: Clock;
}

/** Takes one receive's messages to SQS, acknowledges those that it holds, and gives the others back. */
export async function forward(deliveries: Delivery[], receiver: Receiver, forwarding: Forwarding): Promise<void> {
  const { pump, destination, valve, report, clock } = forwarding;
  const { ordered } = pump.source;
  const now = clock.now();
  const entries = deliveries.map((delivery) => toEntry(delivery, pump, now));
  const error = await destination.forward(entries, ordered);
  valve.record(error ? 'failed' : 'sent');
  if (error) report.failed('The bridge cannot send to SQS', error);

  const held = new Set(safeToAcknowledge(entries, ordered).map(({ delivery }) => delivery));
  try {
    const refused = held.size > 0 ? await receiver.acknowledge([...held]) : [];
    report.bridged(held.size - refused.length);
    if (refused.length > 0) throw new Error(`The broker refused ${refused.length} of ${held.size} acknowledgements.`);
  } catch (error) {
    report.failed('The bridge cannot acknowledge messages, so they will come again as duplicates', error);
  }
  // One that cannot be released comes back when its invisibility ends.
  await Promise.allSettled(
    deliveries
      .filter((delivery) => !held.has(delivery))
      .map((delivery) => receiver.release(delivery, redeliveryDelayMs(delivery.attempt))),
  );
}
