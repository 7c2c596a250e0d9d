import { envelopeToRun, type Held } from '../core/held.ts';
import type { ItemKey } from '../core/item.ts';
import { type Marker, markerKey } from '../core/marker.ts';
import { stepRemark, stepStatus } from '../core/step-text.ts';
import { namesOf, OF_GIVEN_UP, OTHER_PAYLOAD, standingSteps } from '../core/steps.ts';
import { readPayload, routeFor } from '../lambda/consumer/read-payload.ts';
import type { TicketDetail } from './results.ts';
import type { Stage } from './stage.ts';

/** The marker of the key under which a held message last ran. */
export async function markerOf(stage: Stage, held: Held): Promise<Marker | undefined> {
  const key = held.failure?.marker ?? (await keyFromBody(stage, held));
  return key && stage.stores.table.get<Marker>(key);
}

/** A parked message names no marker, and neither does the ticket of one that SQS redrove. */
async function keyFromBody({ consumers, stores }: Stage, { group, envelope }: Held): Promise<ItemKey | undefined> {
  const consumer = consumers.find(({ consumer }) => consumer.options.group === group)?.consumer;
  const route = consumer && routeFor(consumer, envelope);
  if (!route) return undefined;
  const bytes = await stores.bodies.read(envelope.body);
  // A decoder may need a service that the operator cannot reach.
  const reading = await readPayload(consumer, route, envelope, bytes).catch(() => undefined);
  return reading && 'key' in reading ? markerKey(group, envelope.topic, envelope.tag, reading.key) : undefined;
}

/** Steps are read from the marker, so a ticket shows them as they are now. */
export function stepsOfTicket(held: Held, marker: Marker | undefined): Pick<TicketDetail, 'steps' | 'stepsWarning'> {
  if (!marker?.steps) return {};
  const own = envelopeToRun(held).bodyDigest;
  const steps = marker.steps.map(({ bodyDigest, ...step }) => {
    const shown = { ...step, ofOtherBody: bodyDigest !== own };
    return { ...shown, status: stepStatus(shown), remark: stepRemark(shown) };
  });
  return { steps, stepsWarning: warningOf(held, marker) };
}

function warningOf({ status, failure, compensation }: Held, marker: Marker): string | undefined {
  const standing = standingSteps(marker.steps);
  const anothers = failure?.error.name === OTHER_PAYLOAD || failure?.error.name === OF_GIVEN_UP;
  const givenUp = (status === 'open' || status === 'discarded') && !anothers;
  if (!givenUp || standing.length === 0 || marker.state === 'done') return undefined;
  const steps = `The steps ${namesOf(standing)}`;
  if (marker.compensation === 'done')
    return `${steps} began after the key's compensation, which runs only once. Replay the ticket to go on from them, or undo them by hand.`;
  if (compensation?.status === 'pending') return undefined;
  if (marker.compensation === 'begun')
    return `${steps} have begun, and their compensation has not finished. A replay runs it again.`;
  return `${steps} have begun, and nothing has compensated them. Replay the ticket to go on from them, or undo them by hand.`;
}

/** What a replay would do about the key's steps, if an operator has to agree to that. */
export function stepsRisk(held: Held, marker: Marker): string | undefined {
  const standing = standingSteps(marker.steps);
  const steps = `the steps ${namesOf(standing)}`;
  if (standing.length === 0)
    return marker.steps && marker.compensation === 'done'
      ? 'Its key was compensated. A replay calls its steps anew, with new step keys.'
      : undefined;
  if (held.edited && held.key !== marker.key)
    return `The edit changes its key, so ${steps} of the old key are not undone, and are called again.`;
  if (marker.compensation === 'begun')
    return `Its compensation has begun, and may have undone ${steps}. A replay only runs that again, and not the handler.`;
  const unstored = standing.filter(({ problem }) => problem);
  const { bodyDigest } = envelopeToRun(held);
  // One confirmation covers them all, so the operator must hear of each.
  const risks = [
    marker.compensation === 'done' &&
      `Its key was compensated. A replay goes on from ${steps}, which began after that.`,
    standing.some((step) => step.bodyDigest !== bodyDigest) &&
      `Another body began ${steps}. A replay goes on from them, with their results and step keys.`,
    held.failure?.error.name === OF_GIVEN_UP &&
      `A message that was given up began ${steps}. A replay goes on from their results, even if they were undone by hand.`,
    unstored.length > 0 &&
      `The steps ${namesOf(unstored)} returned a result that could not be stored. A replay calls them again, with the same step keys.`,
  ];
  return risks.filter(Boolean).join(' ') || undefined;
}
