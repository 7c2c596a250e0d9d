import { MINUTE_MS } from './duration.ts';
import { type Held, isRunnable } from './held.ts';

/**
 * An order key has a gate while it is busy. This is what a nudge can find there, and what it then does:
 *
 *   taken       stop        the holder is in the queue or the DLQ, and comes before the whole line
 *   abandoned   release     the holder has a record, or is in neither queue, so nothing else would free the gate
 *   empty       clear       nobody is left in the line
 *   blocked     stop        the first in line is an open ticket
 *   gathering   stop        SQS redrove the first, and others that it redrove may not have reached the line
 *   ready       run         the first in line may be handled
 *   moved-on    look again  the first was closed since the line was read
 */
export type GateState =
  { name: 'taken' | 'abandoned' | 'empty' | 'blocked' | 'gathering' | 'moved-on' } | { name: 'ready'; first: Held };

export type GateFacts =
  | { holder: 'under-way' | 'settled' }
  | { line: 'empty' }
  /** `dlqIsEmpty` is known only where `turnsOnDeadLetters`. */
  | { line: 'waiting'; first: Held | undefined; dlqIsEmpty: boolean };

export function gateState(facts: GateFacts): GateState {
  if ('holder' in facts) return { name: facts.holder === 'settled' ? 'abandoned' : 'taken' };
  if (facts.line === 'empty') return { name: 'empty' };
  const { first, dlqIsEmpty } = facts;
  if (first?.status === 'open') return { name: 'blocked' };
  if (!first || !isRunnable(first)) return { name: 'moved-on' };
  return isRedriven(first) && !dlqIsEmpty ? { name: 'gathering' } : { name: 'ready', first };
}

/**
 * Whether an empty DLQ would show that the holder is gone. A line forms only once its holder has left the queue,
 * which is FIFO, and the DLQ is the only place that it can have gone to.
 */
export function holderTurnsOnDeadLetters(lineSince: number | undefined, now: number): boolean {
  return lineSince !== undefined && now - lineSince >= MINUTE_MS;
}

/** Whether an empty DLQ would show that the line is whole. SQS's counts can lag by a minute. */
export function turnsOnDeadLetters(first: Held | undefined, now: number): boolean {
  return first !== undefined && isRedriven(first) && now - first.heldAt >= MINUTE_MS;
}

const isRedriven = ({ redriven, status }: Held): boolean => redriven === true && status === 'parked';
