import type { Check } from '../../lib/operations/doctor/check.ts';
import { checkSite, type SiteContext } from '../../lib/operations/doctor/site.ts';
import type { Topology } from '../../lib/topology/topology.ts';

/** Doctor's checks of the site `main`. */
export function examine(topology: Topology, context: Partial<SiteContext> = {}): Promise<Check[]> {
  const readSecret = (id: string) => Promise.reject(new Error(`no ${id}`));
  return checkSite('main', topology.brokers.main, {
    topology,
    readSecret,
    inVpc: false,
    production: false,
    clock: { now: Date.now, sleep: async () => {} },
    ...context,
  });
}

/** All that is not ok, as status, subject and fix. */
export function faults(checks: Check[]): string[] {
  return checks
    .filter(({ status }) => status !== 'ok')
    .map(
      ({ status, subject, fix }) =>
        `${status} ${subject}${fix ? `: ${fix.replace(' -n NAMESRV -c CLUSTER', '')}` : ''}`,
    );
}
