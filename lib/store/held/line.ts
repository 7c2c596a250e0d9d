import type { Held } from '../../core/held.ts';
import { comesAfter, type LinePlace, linePlaceOf, timeBetween } from '../../core/line-order.ts';
import type { Query, StateTable } from '../state-table.ts';
import type { Write } from '../writer.ts';
import { type Gate, gateKey, gateWithLine, type LineEntry, placeOfEntry } from './gate-item.ts';

export const lineQuery = (group: string, orderKey: string): Query => ({
  KeyConditionExpression: 'pk = :pk AND begins_with(sk, :held)',
  values: { ':pk': gateKey(group, orderKey).pk, ':held': 'held#' },
  ConsistentRead: true,
});

/**
 * A record's change, with its place if it joins a line, and the writes to its gate. The gate changes with the line, so
 * that nobody clears it from under a message that is just joining, and no two pick their places at once.
 */
export async function withLine(
  table: StateTable,
  before: Held | undefined,
  changed: Held,
  now: number,
): Promise<{ after: Held; writes: Write[] }> {
  const { group, id, envelope } = changed;
  const joins = changed.inLine && !before?.inLine;
  const discarded = before?.inLine && changed.status === 'discarded';
  if (!joins && !discarded) return { after: changed, writes: [] };
  const gate = await table.get<Gate>(gateKey(group, envelope.orderKey ?? id));
  const after = joins && gate?.joined ? await placed(table, changed, gate.joined) : changed;
  const next = gateWithLine(group, after.envelope, gate, now);
  // Steady traffic must not put off the sweep's next look at the line.
  const sooner = joins && gate?.summary && gate.holder !== id ? { dueAt: gate.dueAt, summary: gate.summary } : {};
  // So that whoever waits for the last to join has waited for all of them.
  const previous = gate?.joined && gate.joined !== next.joined ? [{ pk: gate.pk, sk: gate.joined }] : [];
  return { after, writes: [table.swap(gate, { ...next, ...sooner }), ...previous.map(table.barrier)] };
}

async function placed(table: StateTable, held: Held, joined: string): Promise<Held> {
  const { group, id, envelope } = held;
  const own = linePlaceOf(envelope);
  let before: LinePlace | undefined;
  let after: LinePlace | undefined;
  for await (const entry of fromTheEnd(table, group, envelope.orderKey ?? id, joined)) {
    const other = placeOfEntry(entry);
    if (!comesAfter(other, own)) {
      before = other;
      break;
    }
    after = other;
  }
  return { ...held, envelope: { ...envelope, storedAt: timeBetween(own, before, after) } };
}

/** Most messages join at the end, so at first only the last entry is read. */
async function* fromTheEnd(
  table: StateTable,
  group: string,
  orderKey: string,
  joined: string,
): AsyncGenerator<LineEntry> {
  const query = { ...lineQuery(group, orderKey), ScanIndexForward: false };
  let last = await table.query<LineEntry>({ ...query, Limit: 1 });
  if ((last.items[0]?.sk ?? '') < joined) {
    // The latest to join has left again, or its transaction is still being applied.
    await table.write([table.barrier({ pk: gateKey(group, orderKey).pk, sk: joined })]);
    last = await table.query<LineEntry>({ ...query, Limit: 1 });
  }
  yield* last.items;
  if (last.after) yield* table.queryAll<LineEntry>({ ...query, after: last.after });
}
