import type { Topology } from '../../topology/topology.ts';
import { type Check, check } from './check.ts';

export function checkAlerts({ stage, monitoring: { channels, emails } }: Topology, production: boolean): Check[] {
  const receivers = [...Object.keys(channels), ...emails];
  if (receivers.length > 0) return [check('ok', 'alerts', `go to ${receivers.join(', ')}`)];
  if (!production) return [];
  const detail =
    'This production stage has no alert channel, so an alarm reaches nobody unless you subscribed to its SNS topic. ' +
    `Add channels or emails to stages.${stage}.monitoring.`;
  return [check('warning', 'alerts', detail)];
}
