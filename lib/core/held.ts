import { digest } from './digest.ts';
import type { Envelope } from './envelope.ts';
import { clip, type ErrorReport } from './error-report.ts';
import { type GroupState, waitingSince } from './group-state.ts';
import type { Failure, Receive } from './queue-message.ts';

/**
 *   parked ─▶ released                    it was handled after all
 *     └─▶ open ⇄ replaying ─▶ resolved    a commit of its key and payload resolves it, from any status
 *          ⇅
 *      discarded
 *
 * A conflict is resolved only under a new key, and an incomplete ticket never.
 */
export type HeldStatus = 'parked' | 'released' | 'open' | 'replaying' | 'resolved' | 'discarded';

export interface HistoryEntry {
  at: number;
  /** An operator, or absent for what Splashdown did itself. */
  by?: string;
  action: string;
  note?: string;
  /** On `replayed`: the ID of the run that sent it. */
  run?: string;
}

/** What a message that came early waits for. */
export interface Early {
  /** Names the entity's list of waiting messages. */
  entity: string;
  /** A DynamoDB condition check, as JSON, that holds while the entity has not moved. */
  unmoved: string;
  since: number;
  giveUpAt: number;
  /** For people: the move, and the state that it found. */
  description: string;
}

/** A ticket or a parked message. */
export interface Held {
  /** The envelope's ID. */
  id: string;
  group: string;
  status: HeldStatus;
  heldAt: number;
  /** The message as it came. Only `storedAt` may differ, to keep its place in a line if the broker's clock stepped. */
  envelope: Envelope;
  /** The body that replays use instead. */
  edited?: Pick<Envelope, 'body' | 'bodyDigest'>;
  /** The business key, where it is known. */
  key?: string;
  /** The latest failure. Every ticket has one. */
  failure?: Failure;
  /** It has a place among the messages behind its order key's gate. */
  inLine?: boolean;
  /** SQS moved it to the DLQ, perhaps along with successors that have not reached the line yet. */
  redriven?: boolean;
  /** It was parked unread, and has since been listed on its key's marker or found to need no listing. */
  keyChecked?: boolean;
  /** The receive that parked it, if invocation middleware has work to do after a commit. */
  parkedFrom?: Receive;
  /** Kept by an overdue ticket, which is woken like a parked message. */
  early?: Early;
  /** The replay under way. `confirmed`: the operator knows that the key was compensated. */
  replay?: { id: string; at: number; confirmed: boolean };
  compensation?: { status: 'pending' | 'done' | 'failed' | 'not-needed'; at: number; error?: ErrorReport };
  history: HistoryEntry[];
}

/** Messages that the broker refused are listed under this name, which no consumer group can have. */
export const OUTBOX_GROUP = '@outbox';

const HISTORY_LIMIT = 60;
/** After any other failure the handler never had the payload, or the message may yet be handled. */
const COMPENSATED_REASONS: Failure['reason'][] = ['permanent', 'exhausted', 'impossible'];

export function isClosed({ status }: Pick<Held, 'status'>): boolean {
  return status === 'released' || status === 'resolved' || status === 'discarded';
}

export function isRunnable({ status }: Held): boolean {
  return status === 'parked' || status === 'replaying';
}

/** What the record waits for, if a move of that entity should wake it. */
export function awaitedMove({ status, early }: Held): Early | undefined {
  return status === 'parked' || status === 'open' ? early : undefined;
}

/** It was parked unread, so it may be the copy of a key whose marker will expire. */
export function isUnchecked({ status, early, keyChecked }: Held): boolean {
  return status === 'parked' && !early && !keyChecked;
}

export function awaitsCompensation({ status, compensation }: Held): boolean {
  return status === 'open' && compensation?.status === 'pending';
}

/** The steps that its handler began, if no compensation has made up for them or is about to. */
export function uncompensatedSteps({ status, failure, compensation }: Held): string[] | undefined {
  return status === 'resolved' || compensation?.status === 'pending' ? undefined : failure?.steps;
}

/** The message as a replay or a compensation gets it. */
export function envelopeToRun({ envelope, edited }: Held): Envelope {
  return { ...envelope, ...(edited && { ...edited, damage: undefined }) };
}

/** Adds to the history. When it is full, what Splashdown did is forgotten before what an operator did. */
export function recorded(held: Held, entry: HistoryEntry): Held {
  const history = [...held.history, { ...entry, note: entry.note && clip(entry.note, 500) }];
  const expendable = history.findIndex(({ by }, index) => !by && index > 0);
  return { ...held, history: history.length > HISTORY_LIMIT ? history.toSpliced(Math.max(expendable, 1), 1) : history };
}

/** The start of a record, for `parked` or `opened` to complete. */
export function newHeld(group: string, envelope: Envelope, now: number): Held {
  return { id: envelope.id, group, status: 'parked', heldAt: now, envelope, history: [] };
}

export function parked(
  held: Held,
  waitsFor: Pick<Held, 'early' | 'inLine' | 'key' | 'redriven' | 'parkedFrom'>,
  now: number,
): Held {
  const why = waitsFor.inLine ? 'in the line of its order key' : 'before it could expire in SQS';
  const note = waitsFor.early?.description ?? why;
  return recorded({ ...held, inLine: false, ...waitsFor, status: 'parked' }, { at: now, action: 'parked', note });
}

/** Undefined for a record that is no longer parked. A copy of the message does not start the wait anew. */
export function parkedEarly(held: Held, key: string, early: Early, group: GroupState, now: number): Held | undefined {
  if (held.status !== 'parked') return undefined;
  const since = waitingSince(group, (held.early ?? early).since, now);
  return parked(held, { key, early: { ...early, since, giveUpAt: since + early.giveUpAt - early.since } }, now);
}

/** Such a ticket stands although its key is done. It holds no line up, and no commit of that key closes it. */
export function outlivesCommit(failure: { reason: string } | undefined): boolean {
  return failure?.reason === 'conflict' || failure?.reason === 'incomplete';
}

/** `early`: what an overdue ticket waits for. */
export function opened(held: Held, failure: Failure, now: number, early?: Early): Held {
  const compensable = failure.compensable && COMPENSATED_REASONS.includes(failure.reason);
  // A conflict's compensation was called off, and is due again if it fails under its new key.
  const unspent = !held.compensation || held.compensation.status === 'not-needed';
  return recorded(
    {
      ...held,
      status: 'open',
      failure,
      key: failure.key ?? held.key,
      early,
      // What moves its entity may be in the line behind it.
      inLine: held.inLine && !early && !outlivesCommit(failure),
      replay: undefined,
      compensation: compensable && unspent ? { status: 'pending', at: now } : held.compensation,
    },
    { at: now, action: held.failure ? 'reopened' : 'opened', note: failure.error.message },
  );
}

/** The ticket of a message from the DLQ. `blocksLine`: the group's tickets hold up their order keys. */
export function deadLettered(held: Held, failure: Failure, blocksLine: boolean, now: number): Held {
  // The broker's own dead letters were overtaken long ago, so they hold nothing up.
  const inLine = blocksLine && failure.reason !== 'broker' && held.envelope.orderKey !== undefined;
  return opened({ ...held, inLine }, failure, now);
}

export const incompleteTicketId = (envelopeId: string): string => digest(envelopeId, 'incomplete');

/** One more failure after the same commit. The error lists as many as fit, and the history has each. */
export function alsoIncomplete(held: Held, { at, error }: Failure): Held {
  const failure = held.failure && {
    ...held.failure,
    error: { ...held.failure.error, message: clip(`${held.failure.error.message}\n${error.message}`, 4_000) },
  };
  return recorded(
    { ...held, status: 'open', replay: undefined, failure },
    { at, action: 'also failed', note: error.message },
  );
}

/** The key was committed with another payload. `compensated` is as for `finished`. */
export function conflicted(held: Held, failure: Failure, now: number, compensated = false): Held | undefined {
  if (isClosed(held)) return undefined;
  const withAttempts = { ...failure, attempts: held.failure?.attempts ?? [] };
  return opened({ ...held, compensation: calledOff(held, now, compensated) }, withAttempts, now);
}

function calledOff({ compensation }: Held, now: number, compensated: boolean): Held['compensation'] {
  return compensation?.status === 'pending' ? { status: compensated ? 'done' : 'not-needed', at: now } : compensation;
}

/**
 * The key was committed, or a parked message turned out to be the copy of a ticket. `compensated` is the marker's
 * word, since a crash can keep a compensation's result from its ticket.
 */
export function finished(held: Held, note: string, now: number, compensated = false): Held | undefined {
  if (held.status === 'resolved' || held.status === 'released') return undefined;
  const status = held.failure ? 'resolved' : 'released';
  const compensation = calledOff(held, now, compensated);
  return recorded(
    { ...held, status, compensation, inLine: false, early: undefined, replay: undefined },
    { at: now, action: status, note },
  );
}

export function compensationEnded(held: Held, result: NonNullable<Held['compensation']>): Held | undefined {
  if (held.compensation?.status === result.status || held.compensation?.status === 'done') return undefined;
  const entry = { at: result.at, action: `compensation ${result.status}`, note: result.error?.message };
  return recorded({ ...held, compensation: result }, entry);
}
