/** Tells groups that keep each other busy for ever from a flow that ends. */
export interface LoopGuard {
  /** Notes that a group is to take what a group published. False from the moment that there have been too many. */
  admits(from: string, to: string, what: string): boolean;
  /** Throws if a message was not admitted. */
  check(): void;
}

export const defaultLoopLimit = (inputs: number): number => 500 + 20 * inputs;

/** Counts only messages that can come back to their publisher, so a flow without a circle has no limit. */
export function createLoopGuard(limit: number): LoopGuard {
  /** By publisher and taker, the latest message that passed between them. */
  const links = new Map<string, Map<string, string>>();
  let count = 0;
  let circle: string | undefined;

  function pathBetween(from: string, to: string, seen = new Set<string>()): string[] | undefined {
    if (from === to) return [];
    seen.add(from);
    for (const [next, what] of links.get(from) ?? []) {
      const rest = seen.has(next) ? undefined : pathBetween(next, to, seen);
      if (rest) return [what, next, ...rest];
    }
    return undefined;
  }

  return {
    admits(from, to, what) {
      if (circle) return false;
      links.set(from, (links.get(from) ?? new Map<string, string>()).set(to, what));
      const back = pathBetween(to, from);
      if (back && ++count > limit) circle = [from, what, to, ...back].join(' → ');
      return !circle;
    },
    check() {
      if (!circle) return;
      throw new Error(
        `The run was stopped in a publishing loop, after ${limit} messages: ${circle}. Give the handler a case in which it publishes nothing. If the loop is meant, end the run with --limit, or raise --loop-limit (limit and loopLimit in a test).`,
      );
    },
  };
}
