import { exportPrefix, subscriptionExports } from '../../topology/subscription-exports.ts';
import type { Topology } from '../../topology/topology.ts';
import { type Check, check } from './check.ts';

export function checkSubscriptions(topology: Topology, exported: Map<string, string>, deploy: string): Check[] {
  const deployed = new Map([...exported].filter(([name]) => name.startsWith(exportPrefix(topology.prefix))));
  if (deployed.size === 0) {
    return [check('unchecked', 'subscriptions', 'The stack exports no record of its topics and filters.')];
  }
  const written = subscriptionExports(topology);
  return [...new Set([...written.keys(), ...deployed.keys()])].map((name) => {
    const [files = 'nothing', stack = 'nothing'] = [written.get(name), deployed.get(name)];
    if (files === stack) return check('ok', 'subscription', files);
    return check('problem', 'subscription', `The files have ${files}, but the stack has ${stack}.`, deploy);
  });
}
