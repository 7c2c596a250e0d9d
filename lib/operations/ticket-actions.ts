import { awaitsCompensation, type Held, OUTBOX_GROUP, recorded } from '../core/held.ts';
import type { Selection, TicketRef } from '../core/ticket-selection.ts';
import type { Nudge } from '../store/due.ts';
import { nudgeFor } from '../store/held/held-item.ts';
import type { Write } from '../store/writer.ts';
import { validate } from '../topology/validation.ts';
import { groupNamed, noteSchema, selectionSchema } from './requests.ts';
import type { BulkResult } from './results.ts';
import { allEnded, asOf, countSkip, GONE, inBatches, leftSelection, selected } from './selection.ts';
import { readTicket } from './show.ts';
import type { Stage } from './stage.ts';

/** The ticket as it should be, or the sentence that says why it is left alone. */
export type Action = (held: Held) => Held | string;

export type Acted = 'changed' | 'vetoed' | { skipped: string };

export const INCOMPLETE = 'Its key has committed, so it cannot run again. Make up for what failed, and discard it.';

export function unlessStatus({ status }: Held, needed: Held['status']): string | undefined {
  return status === needed ? undefined : `It is ${status}, not ${needed}.`;
}

export function signed({ operator, stores }: Stage, held: Held, action: string, note?: string): Held {
  return recorded(held, { at: stores.clock.now(), by: operator, action, note });
}

/** Changes a ticket by compare-and-swap, and tells its consumer. The sweep repeats a nudge that is lost. */
export async function act(stage: Stage, { group, id }: TicketRef, action: Action, also?: Write[]): Promise<Acted> {
  let skipped = GONE;
  let nudge: Nudge | undefined;
  const change = (before: Held | undefined): Held | undefined => {
    const after = before ? action(before) : GONE;
    if (typeof after === 'string') {
      skipped = after;
      return undefined;
    }
    const leftLine = before?.inLine && !after.inLine;
    if (leftLine) nudge = { held: id, orderKey: after.envelope.orderKey };
    else nudge = after.status === before?.status ? undefined : nudgeFor(after);
    return after;
  };
  const { result } = await stage.stores.held.update(group, id, change, also);
  if (result !== 'written') return result === 'vetoed' ? result : { skipped };
  // An outbox ticket has no queue: the relay learns of it from the table's stream.
  if (nudge && group !== OUTBOX_GROUP) await stage.stores.queues(groupNamed(stage, group)).nudge(nudge);
  return 'changed';
}

export async function annotate(stage: Stage, ticket: TicketRef, text: string): Promise<void> {
  const { note } = validate('The annotation', noteSchema.required(), { note: text });
  await act(stage, await readTicket(stage, ticket), (held) => signed(stage, held, 'annotated', note));
}

export async function discard(
  stage: Stage,
  selection: Selection,
  options: { note?: string; confirmed?: boolean } = {},
): Promise<BulkResult> {
  const { note } = validate('The discard', noteSchema, options);
  return actOnEach(stage, selection, 'open', (held) => {
    if (awaitsCompensation(held) && options.confirmed !== true)
      return 'Its compensation has yet to run, and a discard would call that off. Wait, or confirm.';
    return signed(stage, { ...held, status: 'discarded', inLine: false }, 'discarded', note);
  });
}

/** It does not rejoin a line: the messages behind it have gone on. */
export async function restore(
  stage: Stage,
  selection: Selection,
  options: { note?: string } = {},
): Promise<BulkResult> {
  const { note } = validate('The restore', noteSchema, options);
  return actOnEach(stage, selection, 'discarded', (held) =>
    signed(stage, { ...held, status: 'open' }, 'restored', note),
  );
}

async function actOnEach(stage: Stage, given: Selection, status: Held['status'], action: Action): Promise<BulkResult> {
  const checked = validate('The selection', selectionSchema, given);
  const selection = asOf(
    'filter' in checked ? { filter: { ...checked.filter, status: checked.filter.status ?? status } } : checked,
    stage.stores.clock.now(),
  );
  const guarded: Action = (held) => unlessStatus(held, status) ?? leftSelection(held, selection) ?? action(held);
  const result: BulkResult = { changed: 0, skipped: {} };
  for await (const batch of inBatches(selected(stage, selection))) {
    for (const acted of await allEnded(batch.map((ticket) => act(stage, ticket, guarded)))) {
      if (typeof acted === 'object') countSkip(result.skipped, acted.skipped);
      else result.changed++;
    }
  }
  return result;
}
