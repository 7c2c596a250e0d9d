import { checkAlerts } from './alerts.ts';
import type { Check, Section } from './check.ts';
import { checkSite, type SiteContext } from './site.ts';

/** The sites and the deployment are checked side by side, so that waits for silent endpoints do not add up. */
export async function checkStage(context: SiteContext, deployment: Promise<Check[]>): Promise<Section[]> {
  const { topology, production } = context;
  const sites = Object.entries(topology.brokers).map(async ([site, broker]) => ({
    title: `Site ${site}`,
    checks: await checkSite(site, broker, context),
  }));
  const stage = deployment.then((checks) => ({
    title: `Stage ${topology.prefix}`,
    checks: [...checks, ...checkAlerts(topology, production)],
  }));
  return Promise.all([...sites, stage]);
}
