import { digest } from '../core/digest.ts';
import type { Held } from '../core/held.ts';
import { OUTBOX_GROUP } from '../core/held.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import type { ReplayRun } from '../core/replay-run.ts';
import type { TicketRef } from '../core/ticket-selection.ts';
import { createOutbox } from '../store/outbox/outbox.ts';
import { hasReceipt, receiptWrite } from '../store/replays.ts';
import type { Write } from '../store/writer.ts';
import { riskOf } from './replay-rules.ts';
import { topicCopy } from './republish.ts';
import { GONE, leftSelection } from './selection.ts';
import type { Stage } from './stage.ts';
import { type Acted, act, INCOMPLETE, signed, unlessStatus } from './ticket-actions.ts';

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
  const skipped = unlessStatus(held, 'open') ?? leftSelection(held, selection);
  if (skipped) return { skipped };
  if (held.failure?.reason === 'incomplete') return { skipped: INCOMPLETE };
  // Another operator has just tried it, or it was parked behind a ticket that this run resolved.
  if ('filter' in selection && (held.failure?.at ?? 0) > startedAt)
    return { skipped: 'It failed after this replay began.' };
  const copy = to === 'topic' && group !== OUTBOX_GROUP ? await topicCopy(stage, held) : undefined;
  if (typeof copy === 'string') return { skipped: copy };
  const risk = confirmed ? undefined : await riskOf(stage, held, to);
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
  const publishing = await outboxWrites(stage, { held: judged, copy });
  // One for each ticket: the marker refuses a second attempt under one ID, and two tickets can share a key.
  const replay = { id: digest(run.id, judged.id), at: stage.stores.clock.now(), confirmed };
  const note = `to the ${publishing.length > 0 ? 'topic' : 'group'}${confirmed ? ', confirmed' : ''}, in replay ${run.id}`;
  const start = (held: Held): Held | string =>
    unlessStatus(held, 'open') ??
    unlessSame(held, judged) ??
    signed(stage, { ...held, status: 'replaying', replay }, 'replayed', note);
  return act(stage, judged, start, [receiptWrite(stage.stores.table, run, judged), ...publishing]);
}

/** The relay does the sending, so an operator needs no path to the broker. */
async function outboxWrites({ stores }: Stage, { held, copy }: Replayable): Promise<Write[]> {
  const outbox = createOutbox(stores);
  if (held.group === OUTBOX_GROUP) return outbox.replayWrites(held);
  return copy ? (await outbox.prepare([copy], { source: 'replay', site: held.envelope.site })).writes : [];
}

/** The verdict, and what goes to the topic, hold only for the ticket as it was read. */
function unlessSame(held: Held, judged: Held): string | undefined {
  const gist = ({ failure, edited }: Held): string => `${failure?.at}#${edited?.bodyDigest}`;
  return gist(held) === gist(judged)
    ? undefined
    : 'It was replayed or edited from another terminal or console just now.';
}
