import { SECOND_MS } from '../../core/duration.ts';
import { type ItemTurn, takeTurn } from '../../store/item-turns.ts';
import type { Invocation } from './invocation.ts';

const LEASE_MS = 2 * SECOND_MS;
const LONGEST_POLL_MS = 200;

/**
 * Runs those that lost a race for an item one at a time, across a group's instances. Left to race again, all but one
 * would lose again. A turn only saves runs: what is written is decided by the handler's own condition.
 */
export function inItemTurns<Result>(
  invocation: Invocation,
  entities: string[],
  expectedMs: number,
  rerun: () => Promise<Result>,
): Promise<Result> {
  const leaseMs = LEASE_MS + 2 * expectedMs;
  // In one order everywhere, so that no two wait for each other.
  return entities.toSorted().reduce((inner, entity) => () => inTurn(invocation, entity, leaseMs, inner), rerun)();
}

function inTurn<Result>(
  invocation: Invocation,
  entity: string,
  leaseMs: number,
  rerun: () => Promise<Result>,
): Promise<Result> {
  const {
    itemTurns,
    stores: { table, log },
    group: { group },
  } = invocation;
  const warn = (error: unknown): undefined =>
    void log.warn('A turn at a contended item was not recorded', { group, error });
  const turns = itemTurns.get(entity) ?? { last: Promise.resolve() };
  itemTurns.set(entity, turns);
  const result = turns.last.then(async () => {
    turns.held = await take(invocation, entity, leaseMs, turns.held).catch(warn);
    try {
      return await rerun();
    } finally {
      const { held } = turns;
      if (held && turns.last === ended) {
        turns.held = undefined;
        await table.write([table.remove(held)]).catch(warn);
      }
    }
  });
  const ended: Promise<unknown> = result.catch(() => undefined);
  turns.last = ended;
  return result;
}

/** Undefined if the invocation's time ran out first. */
async function take(
  { stores: { table, clock }, group: { group }, deadline }: Invocation,
  entity: string,
  leaseMs: number,
  held: ItemTurn | undefined,
): Promise<ItemTurn | undefined> {
  let expected = held;
  for (let tries = 0; deadline.hasTime(); tries++) {
    const now = clock.now();
    const turn = await takeTurn(table, { group, entity, until: now + leaseMs }, expected);
    if ('taken' in turn) return turn.taken;
    const { found } = turn;
    expected = found && found.until <= now ? found : undefined;
    if (found && !expected) await clock.sleep(Math.ceil(Math.random() * Math.min(20 * 2 ** tries, LONGEST_POLL_MS)));
  }
  return undefined;
}
