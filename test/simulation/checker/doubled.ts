import type { Evidence } from '../evidence.ts';

/** No effect happens twice, and no two runs of a key overlap within a lease. */
export function* doubled({ effects, calls }: Evidence) {
  for (const { id, entries = [] } of effects) {
    if (new Set(entries).size < entries.length) yield `${id}: ${entries}`;
    if (id === 'ledger all' && new Set(entries.map((entry) => entry.split(' ')[0])).size < entries.length)
      yield `${id}: ${entries}`;
    if (entries[0] === 'handled' && entries.includes('compensated')) yield `${id} was compensated after it succeeded`;
  }
  for (const [at, call] of calls.entries()) {
    for (const earlier of calls.slice(0, at).filter(({ group, key }) => group === call.group && key === call.key)) {
      if (earlier.idempotencyKey !== call.idempotencyKey) yield `${call.key} was passed on with two keys`;
      const leased = call.from < earlier.deadline && call.from < call.deadline;
      if (leased && call.from < (earlier.until ?? earlier.deadline))
        yield `two calls for ${call.key} overlapped at ${call.from}`;
    }
  }
}
