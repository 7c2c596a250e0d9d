import type { Emit, MetricName } from '../../aws/emf.ts';
import type { GroupState } from '../../core/group-state.ts';
import { type GroupTopology, hasSeveralSites } from '../../topology/group-topology.ts';
import type { ConsumerEvent } from './events.ts';

export interface ConsumerMetrics {
  observe(event: ConsumerEvent): void;
  /** At the end of an invocation. With the state, an open breaker shows before the supervisor's next run. */
  flush(state?: GroupState): void;
}

const COUNTED: Partial<Record<ConsumerEvent['outcome'], MetricName>> = {
  handled: 'Handled',
  duplicate: 'Duplicates',
  retry: 'Retries',
  'dead-letter': 'DeadLetters',
  parked: 'Parked',
};

/** Gathers an invocation's events into one line for each site. */
export function createConsumerMetrics(emit: Emit, group: GroupTopology): ConsumerMetrics {
  const bySite = hasSeveralSites(group);
  const sites = new Map<string | undefined, Partial<Record<MetricName, number | number[]>>>();

  return {
    observe(event) {
      const { envelope, outcome, run } = event;
      const site = bySite ? envelope.site : undefined;
      const values = sites.get(site) ?? {};
      sites.set(site, values);
      const count = (name: MetricName): void => {
        values[name] = Number(values[name] ?? 0) + 1;
      };
      const time = (name: MetricName, milliseconds: number): void => {
        values[name] ??= [];
        (values[name] as number[]).push(Math.max(0, Math.round(milliseconds)));
      };

      // A compensation is no message, so it is left out of the counts. One that is given up still needs a person.
      const counted = event.compensation && outcome !== 'dead-letter' ? undefined : COUNTED[outcome];
      if (counted) count(counted);
      if (outcome === 'handled' && event.skipped) count('Skipped');
      const conflict = outcome === 'dead-letter' && event.failure.reason === 'conflict';
      if (conflict || (outcome === 'duplicate' && event.differs)) count('DifferingDuplicates');
      if (run?.phase !== 'handle') return;
      time('HandlerTime', run.milliseconds);
      // Without a claim, the copy of an old message looks like a first run until its commit fails.
      if (run.first && outcome !== 'duplicate' && !conflict)
        time('Delay', run.at - Math.max(envelope.bornAt, envelope.deliverAt ?? 0));
    },

    flush(state) {
      for (const [site, values] of sites) emit({ group: group.group, site }, values);
      sites.clear();
      if (state?.breaker) emit({ group: group.group }, { BreakerOpen: 1 });
    },
  };
}
