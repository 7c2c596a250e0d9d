import { expiredLately, type Measurement, STALE_MS } from '../core/broker-lag.ts';
import { formatSeconds, SECOND_MS } from '../core/duration.ts';
import { createBrokerLagStore } from '../store/broker-lag-store.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { measuredSites } from '../topology/measured-sites.ts';
import type { BrokerLag, GroupOverview } from './results.ts';
import type { Stage } from './stage.ts';

/** What the bridge last saw of a group on the broker. */
export async function brokerLagOf(
  { topology, stores }: Stage,
  group: GroupTopology,
): Promise<Pick<GroupOverview, 'brokerLag' | 'expired' | 'blockedBy'>> {
  const { measured, unmeasured } = measuredSites(topology, group);
  const unset = unmeasured.map((site) => `The site ${site} has no nameServers.`);
  if (measured.length === 0) return { brokerLag: { state: 'unknown', reasons: unset, failing: false } };

  const store = createBrokerLagStore(stores.table);
  const [last, expired] = await Promise.all([store.measurement(group.group), store.expired(group.group)]);
  // A local run's clock skips waits, while its bridge keeps the broker's real time.
  const now = Math.min(stores.clock.now(), Date.now());
  const isBlocked =
    last?.others?.length && now - last.measuredAt < STALE_MS && !topology.draining.includes(group.group);
  return {
    brokerLag: judge(last, unset, now),
    expired: expiredLately(expired, now),
    blockedBy: isBlocked ? last.others : undefined,
  };
}

function judge(last: Measurement | undefined, unset: string[], now: number): BrokerLag {
  const unknown = (...problems: string[]): BrokerLag => ({
    state: 'unknown',
    reasons: [...problems, ...unset],
    failing: true,
  });
  if (!last) return unknown('The bridge has not stored a measurement yet.');
  const { measuredAt, messages, age, problems } = last;
  if (now - measuredAt >= STALE_MS) {
    const since = formatSeconds((now - measuredAt) / SECOND_MS);
    return unknown(`The bridge last measured it ${since} ago. It is not running, or cannot write to the state table.`);
  }
  const [reasons, failing] = [[...problems, ...unset], problems.length > 0];
  // "At least 0" says nothing, and would be read as "none".
  if (reasons.length > 0 && messages === 0) return { state: 'unknown', reasons, failing };
  return { state: reasons.length > 0 ? 'partial' : 'known', messages, age, measuredAt, reasons, failing };
}
