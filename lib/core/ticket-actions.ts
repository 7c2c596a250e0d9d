import { digest } from './digest.ts';
import { clip } from './error-report.ts';
import { awaitsCompensation, type Held, type HeldStatus, recorded, uncompensatedSteps } from './held.ts';

/** What an operator's action gives: the ticket as it should be, or the sentence that says why it is left alone. */
export type AfterAction = Held | string;

/** Who acts, and when. */
export interface Signature {
  at: number;
  by: string;
}

const INCOMPLETE = 'Its key has committed, so it cannot run again. Make up for what failed, and discard it.';

export function unlessStatus({ status }: Held, needed: HeldStatus): string | undefined {
  return status === needed ? undefined : `It is ${status}, not ${needed}.`;
}

export function unlessRepeatable({ failure }: Held): string | undefined {
  return failure?.reason === 'incomplete' ? INCOMPLETE : undefined;
}

export function annotated(held: Held, note: string, signature: Signature): Held {
  return recorded(held, { ...signature, action: 'annotated', note });
}

export function discarded(
  held: Held,
  { note, confirmed }: { note?: string; confirmed?: boolean },
  signature: Signature,
): AfterAction {
  if (awaitsCompensation(held) && confirmed !== true)
    return 'Its compensation has yet to run, and a discard would call that off. Wait, or confirm.';
  if (held.status === 'open' && uncompensatedSteps(held) && confirmed !== true)
    return 'It has begun steps that nothing has compensated. Undo them by hand, and confirm.';
  return (
    unlessStatus(held, 'open') ??
    recorded({ ...held, status: 'discarded', inLine: false }, { ...signature, action: 'discarded', note })
  );
}

/** It does not rejoin a line: the messages behind it have gone on. */
export function restored(held: Held, note: string | undefined, signature: Signature): AfterAction {
  return (
    unlessStatus(held, 'discarded') ?? recorded({ ...held, status: 'open' }, { ...signature, action: 'restored', note })
  );
}

/** `newKey`: the business key of the new body, or empty if it has none. */
export function withEdit(
  held: Held,
  edited: NonNullable<Held['edited']>,
  newKey: string,
  signature: Signature,
): AfterAction {
  if (awaitsCompensation(held)) return 'Its compensation has yet to run, and needs the body that failed. Wait for it.';
  const key = newKey ? clip(newKey, 256) : undefined;
  const note = held.key !== undefined && held.key !== key ? `the key is now ${key}` : undefined;
  return (
    unlessRepeatable(held) ??
    unlessStatus(held, 'open') ??
    recorded({ ...held, edited, key, early: undefined }, { ...signature, action: 'edited', note })
  );
}

export interface Replay {
  runId: string;
  /** The ticket as it was when the run decided to send it. */
  judged: Held;
  to: 'group' | 'topic';
  confirmed: boolean;
}

export function replayed(held: Held, { runId, judged, to, confirmed }: Replay, signature: Signature): AfterAction {
  // One for each ticket: the marker refuses a second attempt under one ID, and two tickets can share a key.
  const replay = { id: digest(runId, held.id), at: signature.at, confirmed };
  const note = `to the ${to}${confirmed ? ', confirmed' : ''}, in replay ${runId}`;
  return (
    unlessStatus(held, 'open') ??
    unlessSame(held, judged) ??
    recorded({ ...held, status: 'replaying', replay }, { ...signature, action: 'replayed', note, run: runId })
  );
}

/** The verdict, and what goes to the topic, hold only for the ticket as it was read. */
function unlessSame(held: Held, judged: Held): string | undefined {
  const gist = ({ failure, edited }: Held): string => `${failure?.at}#${edited?.bodyDigest}`;
  return gist(held) === gist(judged)
    ? undefined
    : 'It was replayed or edited from another terminal or console just now.';
}
