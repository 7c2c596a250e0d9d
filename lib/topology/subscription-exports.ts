import { digest } from '../core/digest.ts';
import type { GroupTopology } from './group-topology.ts';
import type { Topology } from './topology.ts';

/** CloudFormation allows an export 1,024 characters. */
const LONGEST_SHOWN = 900;

export const exportPrefix = (prefix: string): string => `${prefix}:subscriptions:`;
const exportOf = ({ prefix, group }: GroupTopology): string => exportPrefix(prefix) + digest(group);

function describe({ group, subscriptions }: GroupTopology, { draining, brokers }: Topology): string {
  const sources = subscriptions.map(({ site, topic, filter }) => {
    const addresses = brokers[site]?.endpoints ?? brokers[site]?.nameServers;
    return `${topic} [${filter.expression}] at ${site} (${addresses?.join(', ')})`;
  });
  const text = `${group}: ${draining.includes(group) ? 'draining' : sources.toSorted().join('; ')}`;
  // CloudFormation turns what is not ASCII into question marks.
  const ascii = text.replace(/[^ -~]/g, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return ascii.length <= LONGEST_SHOWN ? ascii : `${ascii.slice(0, LONGEST_SHOWN)}... ${digest(text)}`;
}

/** What a stack exports for doctor, by name. The bridge's own copy is in its bundle, where no API shows it. */
export function subscriptionExports(topology: Topology): Map<string, string> {
  return new Map(topology.groups.map((group) => [exportOf(group), describe(group, topology)]));
}
