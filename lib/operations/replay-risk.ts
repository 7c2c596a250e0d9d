import { formatSeconds, SECOND_MS } from '../core/duration.ts';
import type { Held } from '../core/held.ts';
import { isExpired, type Marker } from '../core/marker.ts';
import type { ReplayRequest } from '../core/replay-run.ts';
import { deadLetterTopic } from '../rocketmq/dead-letters.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { Stage } from './stage.ts';
import { markerOf, stepsRisk } from './ticket-steps.ts';

interface ReplayContext {
  group: GroupTopology;
  /** The marker of the ticket's key, if it got as far as having one. */
  marker?: Marker;
  now: number;
  to?: ReplayRequest['to'];
}

export async function riskOf(
  stage: Stage,
  group: GroupTopology,
  held: Held,
  to?: ReplayRequest['to'],
): Promise<string | undefined> {
  // Without an edit, a message that names no marker can only meet steps that the consumer judges by itself.
  const found = held.failure?.marker || held.edited ? await markerOf(stage, held) : undefined;
  const now = stage.stores.clock.now();
  const marker = found && !isExpired(found, now) ? found : undefined;
  return replayRisk(held, { group, marker, now, to });
}

/** Why a replay could do something twice, or undo a compensation, and so takes an operator's word. */
function replayRisk(held: Held, { group, marker, now, to }: ReplayContext): string | undefined {
  const old = now - held.envelope.bornAt > group.markerRetention * SECOND_MS;
  const age = `It is older than the markers' ${formatSeconds(group.markerRetention)}`;
  if (old && to === 'topic') return `${age}, so other groups may have handled and forgotten it.`;
  // Keys are scoped by topic, so the marker of its real topic would not stop it.
  if (held.envelope.topic === deadLetterTopic(held.group))
    return 'Its topic is not known, so its key may have been handled unseen.';
  // An edit can change the key, and then the marker is another key's.
  const own = marker?.key === held.key ? marker : undefined;
  // A conflict is handled only under a new key, which its old marker does not guard.
  if (own?.state === 'done' && held.failure?.reason !== 'conflict') return undefined;
  const ofSteps = marker?.state !== 'done' && marker && stepsRisk(held, marker);
  if (ofSteps) return ofSteps;
  if (held.compensation?.status === 'done' || marker?.compensation === 'done') return 'Its key was compensated.';
  const due = held.compensation && held.compensation.status !== 'not-needed';
  if (due || marker?.compensation) return 'Its compensation is due or has begun.';
  return old && !own ? `${age} and has none, so its key may have been handled and forgotten.` : undefined;
}
