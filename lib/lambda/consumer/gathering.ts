import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Clock, WAIT_OVER } from '../../core/clock.ts';

type Wrap = <Result>(work: Promise<Result>) => Promise<Result>;

/**
 * Holds an invocation's messages at the door of `handleBatch` until no more can come. Each goes its own way there,
 * through its gate, its schema and its claim, so this counts those that are still on the way.
 */
export interface Gathering<Member> {
  /** Work that may yet bring a message. */
  expect: Wrap;
  /** A part of such work that will bring none soon, such as a wait for another message. */
  aside: Wrap;
  add(member: Member): void;
}

/** One message's slow claim, decoder or middleware must not hold up the others. */
const STRAGGLER_MS = 250;
/** Nor must a trickle of them. */
const MOST_WAITS = 8;

/** For a consumer with no `handleBatch`. */
export const NO_GATHERING: Gathering<unknown> = { expect: (work) => work, aside: (work) => work, add() {} };

export function createGathering<Member>(clock: Clock, onGathered: (members: Member[]) => void): Gathering<Member> {
  const members: Member[] = [];
  let onTheWay = 0;
  let added = 0;
  let patience: AbortController | undefined;

  function hand(): void {
    patience?.abort(WAIT_OVER);
    patience = undefined;
    if (members.length > 0) onGathered(members.splice(0));
  }

  function count(change: number): void {
    onTheWay += change;
    // In the same turn, a message that waited for this one may set out.
    if (onTheWay === 0) void nextTurn().then(() => onTheWay === 0 && hand());
  }

  const counted =
    (change: number): Wrap =>
    (work) => {
      count(change);
      return work.finally(() => count(-change));
    };

  async function awaitStragglers({ signal }: AbortController): Promise<void> {
    for (let [seen, waits] = [-1, 0]; seen !== added && waits < MOST_WAITS && !signal.aborted; waits++) {
      seen = added;
      await clock.sleep(STRAGGLER_MS, signal);
    }
    if (!signal.aborted) hand();
  }

  return {
    expect: counted(1),
    aside: counted(-1),
    add(member) {
      added++;
      members.push(member);
      if (patience) return;
      patience = new AbortController();
      void awaitStragglers(patience);
    },
  };
}
