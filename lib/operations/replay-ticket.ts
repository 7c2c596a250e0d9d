import type { Held } from '../core/held.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import type { ReplayRun } from '../core/replay-run.ts';
import { type Replay, replayed, unlessRepeatable, unlessStatus } from '../core/ticket-actions.ts';
import type { TicketRef } from '../core/ticket-selection.ts';
import { hasReceipt, receiptWrite } from '../store/replays.ts';
import { GONE, leftSelection } from './selection.ts';
import type { Stage } from './stage.ts';
import { type Acted, act } from './ticket-actions.ts';
import { ownerNamed } from './ticket-owner.ts';

type Run = Pick<ReplayRun, 'request' | 'startedAt'>;

interface Replayable {
  held: Held;
  /** What goes to the topic. */
  copy?: EncodedMessage;
}

export type Verdict = Replayable | { skipped: string; unconfirmed?: boolean };

/** Whether a run would replay a ticket now. The dry run and the real one both ask here. */
export async function judge(stage: Stage, { request, startedAt }: Run, { group, id }: TicketRef): Promise<Verdict> {
  const { selection, to, confirmed } = request;
  const held = await stage.stores.held.get(group, id);
  if (!held) return { skipped: GONE };
  const skipped = unlessStatus(held, 'open') ?? leftSelection(held, selection) ?? unlessRepeatable(held);
  if (skipped) return { skipped };
  // Another operator has just tried it, or it was parked behind a ticket that this run resolved.
  if ('filter' in selection && (held.failure?.at ?? 0) > startedAt)
    return { skipped: 'It failed after this replay began.' };
  const owner = ownerNamed(stage, group);
  const copy = to === 'topic' ? await owner.topicCopy(held) : undefined;
  if (typeof copy === 'string') return { skipped: copy };
  const risk = confirmed ? undefined : await owner.riskOf(held, to);
  return risk ? { skipped: `${risk} Confirm to replay it.`, unconfirmed: true } : { held, copy };
}

/** `vetoed`: the run sent it before it was interrupted. */
export async function replayTicket(stage: Stage, run: ReplayRun, ticket: TicketRef): Promise<Acted> {
  const verdict = await judge(stage, run, ticket);
  const acted = 'held' in verdict ? await send(stage, run, verdict) : verdict;
  return typeof acted === 'object' && (await hasReceipt(stage.stores.table, run, ticket)) ? 'vetoed' : acted;
}

async function send(stage: Stage, run: ReplayRun, { held: judged, copy }: Replayable): Promise<Acted> {
  const { confirmed = false } = run.request;
  const publishing = await ownerNamed(stage, judged.group).replayWrites(judged, copy);
  const replay: Replay = { runId: run.id, judged, to: publishing.length > 0 ? 'topic' : 'group', confirmed };
  const also = [receiptWrite(stage.stores.table, run, judged), ...publishing];
  return act(stage, judged, (held, signature) => replayed(held, replay, signature), also);
}
