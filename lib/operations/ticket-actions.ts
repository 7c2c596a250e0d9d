import type { Held } from '../core/held.ts';
import {
  type AfterAction,
  annotated,
  discarded,
  restored,
  type Signature,
  unlessStatus,
} from '../core/ticket-actions.ts';
import type { Selection, TicketRef } from '../core/ticket-selection.ts';
import type { Nudge } from '../store/due.ts';
import { nudgeFor } from '../store/held/held-item.ts';
import type { Write } from '../store/writer.ts';
import { validate } from '../topology/validation.ts';
import { noteSchema, selectionSchema } from './requests.ts';
import type { BulkResult } from './results.ts';
import { allEnded, asOf, countSkip, GONE, inBatches, leftSelection, selected } from './selection.ts';
import { readTicket } from './show.ts';
import type { Stage } from './stage.ts';
import { ownerNamed } from './ticket-owner.ts';

type Action = (held: Held, signature: Signature) => AfterAction;

export type Acted = 'changed' | 'vetoed' | { skipped: string };

/** Changes a ticket by compare-and-swap, and tells its consumer. The sweep repeats a nudge that is lost. */
export async function act(stage: Stage, { group, id }: TicketRef, action: Action, also?: Write[]): Promise<Acted> {
  let skipped = GONE;
  let nudge: Nudge | undefined;
  const change = (before: Held | undefined): Held | undefined => {
    const after = before ? action(before, { at: stage.stores.clock.now(), by: stage.operator }) : GONE;
    if (typeof after === 'string') {
      skipped = after;
      return undefined;
    }
    nudge = before && nudgeAfter(before, after);
    return after;
  };
  const { result } = await stage.stores.held.update(group, id, change, also);
  if (result !== 'written') return result === 'vetoed' ? result : { skipped };
  if (nudge) await ownerNamed(stage, group).nudge(nudge);
  return 'changed';
}

function nudgeAfter(before: Held, after: Held): Nudge | undefined {
  if (before.inLine && !after.inLine) return { held: after.id, orderKey: after.envelope.orderKey };
  return after.status === before.status ? undefined : nudgeFor(after);
}

export async function annotate(stage: Stage, ticket: TicketRef, text: string): Promise<void> {
  const { note } = validate('The annotation', noteSchema.required(), { note: text });
  await act(stage, await readTicket(stage, ticket), (held, signature) => annotated(held, note, signature));
}

export async function discard(
  stage: Stage,
  selection: Selection,
  options: { note?: string; confirmed?: boolean } = {},
): Promise<BulkResult> {
  const { note } = validate('The discard', noteSchema, options);
  return actOnEach(stage, selection, 'open', (held, signature) =>
    discarded(held, { note, confirmed: options.confirmed }, signature),
  );
}

export async function restore(
  stage: Stage,
  selection: Selection,
  options: { note?: string } = {},
): Promise<BulkResult> {
  const { note } = validate('The restore', noteSchema, options);
  return actOnEach(stage, selection, 'discarded', (held, signature) => restored(held, note, signature));
}

async function actOnEach(stage: Stage, given: Selection, status: Held['status'], action: Action): Promise<BulkResult> {
  const checked = validate('The selection', selectionSchema, given);
  const selection = asOf(
    'filter' in checked ? { filter: { ...checked.filter, status: checked.filter.status ?? status } } : checked,
    stage.stores.clock.now(),
  );
  const guarded: Action = (held, signature) =>
    unlessStatus(held, status) ?? leftSelection(held, selection) ?? action(held, signature);
  const result: BulkResult = { changed: 0, skipped: {} };
  for await (const batch of inBatches(selected(stage, selection))) {
    for (const acted of await allEnded(batch.map((ticket) => act(stage, ticket, guarded)))) {
      if (typeof acted === 'object') countSkip(result.skipped, acted.skipped);
      else result.changed++;
    }
  }
  return result;
}
