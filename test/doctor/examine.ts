import { expect } from 'vitest';
import type { Check } from '../../lib/operations/doctor/check.ts';
import { checkSite, type SiteContext } from '../../lib/operations/doctor/site.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import { runCommand } from '../support/cli.ts';
import type { RealBroker } from '../support/real-broker.ts';

/** Doctor's checks of the site `main`. */
export function examine(topology: Topology, context: Partial<SiteContext> = {}): Promise<Check[]> {
  const readSecret = (id: string) => Promise.reject(new Error(`no ${id}`));
  return checkSite('main', topology.brokers.main, {
    topology,
    readSecret,
    inVpc: false,
    production: false,
    deployTime: async () => 0,
    clock: { now: Date.now, sleep: async () => {} },
    ...context,
  });
}

/** All that is not ok, as status, subject and fix. */
export function faults(checks: Check[]): string[] {
  return checks
    .filter(({ status }) => status !== 'ok')
    .map(({ status, subject, fix }) => `${status} ${subject}${fix ? `: ${fix.replace(/ -n \S+( -c \w+)?/, '')}` : ''}`);
}

/** Has a shell run the commands that doctor printed, with the broker's own release of mqadmin. */
export async function runFixes(broker: RealBroker, checks: Check[]): Promise<void> {
  for (const { fix } of checks.filter(({ fix }) => fix?.startsWith('mqadmin'))) {
    const line = fix
      .replace('mqadmin', `broker/mqadmin.sh --version ${broker.version}`)
      .replace('NAMESRV', broker.nameServer)
      .replace('CLUSTER', 'DefaultCluster');
    const { stdout } = await runCommand('sh', ['-c', line], { env: { JAVA_OPTS: '-XX:TieredStopAtLevel=1' } });
    expect(stdout).toMatch(/success|#queueId/);
  }
}
