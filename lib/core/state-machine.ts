import { type Duration, type Seconds, toSeconds } from './duration.ts';
import { InputError, PermanentError } from './errors.ts';
import type { Early } from './held.ts';

export interface StateMachineOptions<State extends string> {
  /** The attribute that holds the state. The default is `status`. */
  attribute?: string;
  /** The state that an entity is created in. */
  initial: NoInfer<State>;
  /** Each state, and those that may follow it. */
  moves: Record<State, readonly NoInfer<State>[]>;
  /** How long an early message may wait before it becomes a ticket. The default outlasts the group's retries. */
  wait?: Duration;
}

export interface StateMachine<State extends string = string> {
  readonly attribute: string;
  readonly initial: State;
  readonly moves: Record<State, readonly State[]>;
  readonly wait?: Seconds;
}

/** Why a message's moves were not made. Only an impossible move shows that the message is at fault. */
export type MoveVerdict = { why: 'impossible' | 'disagreeing' } | { why: 'overdue'; early: Early };

export class RefusedMove extends PermanentError {
  override name = 'RefusedMove';
  readonly verdict: MoveVerdict;

  constructor(verdict: MoveVerdict, message: string) {
    super(message);
    this.verdict = verdict;
  }
}

const HOUR: Seconds = 3_600;

/** Declares an entity's states and moves, for `tx.move`. */
export function stateMachine<State extends string>(options: StateMachineOptions<State>): StateMachine<State> {
  const { attribute = 'status', initial, moves, wait, ...unknown } = options;
  const machine = { attribute, initial, moves, wait: wait === undefined ? undefined : toSeconds(wait) };
  const [typo] = Object.keys(unknown);
  if (typo) throw new InputError(`stateMachine: ${typo} is not an option. Use attribute, initial, moves, wait.`);
  const states = Object.keys(moves);
  const stray = [initial, ...Object.values<readonly State[]>(moves).flat()].find((state) => !states.includes(state));
  if (stray !== undefined) throw new InputError(`stateMachine: "${stray}" is not a state. Add it to moves.`);
  for (const state of states) {
    if (statesAfter(machine, state).has(state)) {
      throw new InputError(
        `stateMachine: "${state}" can follow itself, so a late move would look like an early one. Remove the loop, or use an ordered group.`,
      );
    }
    if (state !== initial && !statesAfter(machine, initial).has(state)) {
      throw new InputError(
        `stateMachine: no moves lead from "${initial}" to "${state}". Add one, or remove the state.`,
      );
    }
  }
  return machine;
}

/** The message that an early one waits for may be using all of its retries. In whole hours, with one to spare. */
export function defaultWait(delays: readonly Seconds[], timeout: Seconds): Seconds {
  const retrying = delays.reduce((sum, delay) => sum + delay + timeout, timeout);
  return (Math.ceil(retrying / HOUR) + 1) * HOUR;
}

/** The states that can follow one. A path ends at `stopAt`. */
function statesAfter({ moves }: StateMachine, state: string, stopAt?: string): Set<string> {
  const found = new Set(state === stopAt ? [] : moves[state]);
  for (const later of found) if (later !== stopAt) for (const next of moves[later] ?? []) found.add(next);
  return found;
}

export function statesBefore({ moves }: StateMachine, to: string): string[] {
  return Object.keys(moves).filter((state) => moves[state]?.includes(to));
}

/**
 * Why a move's condition failed. `current` is undefined for an entity that has no state yet. A move is behind only
 * if it is known to have happened: no path to the current state avoids it, or this very message `made` it.
 */
export function whyRefused(
  machine: StateMachine,
  current: unknown,
  to: string,
  made: boolean,
): 'behind' | 'early' | 'impossible' {
  if (current === undefined) return 'early';
  if (typeof current !== 'string' || !Object.hasOwn(machine.moves, current)) return 'impossible';
  if (current === to) return 'behind';
  if (statesAfter(machine, to).has(current))
    return made || !statesAfter(machine, machine.initial, to).has(current) ? 'behind' : 'impossible';
  return statesAfter(machine, current).has(to) ? 'early' : 'impossible';
}
