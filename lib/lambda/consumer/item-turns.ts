import { SECOND_MS } from '../../core/duration.ts';
import { expiryAfter, type Item, stamp } from '../../core/item.ts';
import { toItem } from '../../store/state-table.ts';
import type { Stores } from '../../store/stores.ts';
import type { Deadline } from './deadline.ts';

/**
 * Runs those that lost a race for an item one at a time, across a group's instances. Left to race again, all but one
 * would lose again. A turn only saves runs: what is written is decided by the handler's own condition.
 */
export type InItemTurns = <Result>(
  entities: string[],
  expectedMs: number,
  rerun: () => Promise<Result>,
) => Promise<Result>;

interface Turn extends Item {
  /** When others may take it from a holder that has died. */
  until: number;
}

interface Line {
  last: Promise<unknown>;
  held?: Turn;
}

const LEASE_MS = 2 * SECOND_MS;
const LONGEST_POLL_MS = 200;
const KEPT_SECONDS = 3_600;

export function createItemTurns({ table, clock, log }: Stores, group: string, deadline: Deadline): InItemTurns {
  const lines = new Map<string, Line>();
  const warn = (error: unknown): undefined =>
    void log.warn('A turn at a contended item was not recorded', { group, error });

  /** Undefined if the invocation's time ran out first. */
  async function take(entity: string, leaseMs: number, held: Turn | undefined): Promise<Turn | undefined> {
    let expected = held;
    for (let tries = 0; deadline.hasTime(); tries++) {
      const now = clock.now();
      const key = { pk: `${group}#turn#${entity}`, sk: 'turn' };
      const turn = stamp<Turn>({ ...key, until: now + leaseMs, expiresAt: expiryAfter(now, KEPT_SECONDS) });
      const write = table.swap(expected, turn);
      const unmet = await table.write([write]);
      if (unmet.size === 0) return turn;
      const found = toItem<Turn>(unmet.get(write));
      expected = found && found.until <= now ? found : undefined;
      if (found && !expected) await clock.sleep(Math.ceil(Math.random() * Math.min(20 * 2 ** tries, LONGEST_POLL_MS)));
    }
    return undefined;
  }

  function inTurn<Result>(entity: string, expectedMs: number, rerun: () => Promise<Result>): Promise<Result> {
    const line = lines.get(entity) ?? { last: Promise.resolve() };
    lines.set(entity, line);
    const result = line.last.then(async () => {
      line.held = await take(entity, LEASE_MS + 2 * expectedMs, line.held).catch(warn);
      try {
        return await rerun();
      } finally {
        const { held } = line;
        if (held && line.last === ended) {
          line.held = undefined;
          await table.write([table.remove(held)]).catch(warn);
        }
      }
    });
    const ended: Promise<unknown> = result.catch(() => undefined);
    line.last = ended;
    return result;
  }

  // In one order everywhere, so that no two wait for each other.
  return (entities, expectedMs, rerun) =>
    entities.toSorted().reduce((inner, entity) => () => inTurn(entity, expectedMs, inner), rerun)();
}
