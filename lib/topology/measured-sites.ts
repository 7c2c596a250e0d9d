import type { GroupTopology } from './group-topology.ts';
import type { Topology } from './topology.ts';

/** A group's sites, by whether its lag on the broker can be measured there. That takes name servers. */
export function measuredSites(
  { brokers }: Pick<Topology, 'brokers'>,
  { subscriptions }: GroupTopology,
): { measured: string[]; unmeasured: string[] } {
  const sites = [...new Set(subscriptions.map(({ site }) => site))];
  const measured = sites.filter((site) => brokers[site]?.nameServers);
  return { measured, unmeasured: sites.filter((site) => !measured.includes(site)) };
}

export function isMeasured(topology: Pick<Topology, 'brokers'>, group: GroupTopology): boolean {
  return measuredSites(topology, group).measured.length > 0;
}
