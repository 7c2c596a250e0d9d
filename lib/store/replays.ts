import { expiryAfter, type Item, type ItemKey, stamp } from '../core/item.ts';
import type { ReplayRun } from '../core/replay-run.ts';
import type { TicketRef } from '../core/ticket-selection.ts';
import type { StateTable } from './state-table.ts';
import type { Write } from './writer.ts';

export interface RunItem extends Item {
  run: ReplayRun;
  /** The position of the last ticket that it has dealt with. */
  after?: string;
}

/** Written with the ticket's change, so that a run knows exactly what it has sent, however it was interrupted. */
interface Receipt extends Item {
  ticket: TicketRef;
}

const RETENTION = 30 * 86_400;

// No group's name begins with #.
const runKey = (id: string): ItemKey => ({ pk: '#replays', sk: id });
const receiptPartition = (id: string): string => `#replay#${id}`;
const receiptKey = (run: ReplayRun, { group, id }: TicketRef): ItemKey => ({
  pk: receiptPartition(run.id),
  sk: `${id}#${group}`,
});

export async function storeRun(table: StateTable, run: ReplayRun): Promise<void> {
  const expiresAt = expiryAfter(run.startedAt, RETENTION);
  await table.write([table.put(stamp<RunItem>({ ...runKey(run.id), run, expiresAt }))]);
}

export async function readRun(table: StateTable, id: string, now: number): Promise<RunItem | undefined> {
  const item = /^[\w-]{1,40}$/.test(id) ? await table.get<RunItem>(runKey(id)) : undefined;
  return item && now < (item.expiresAt ?? 0) * 1_000 ? item : undefined;
}

/**
 * Undefined if another process has saved the run since `before` was read. Whoever saves first has the run, so two
 * processes never work on one for more than a batch.
 */
export async function saveRun(
  table: StateTable,
  before: RunItem,
  run: ReplayRun,
  after?: string,
): Promise<RunItem | undefined> {
  const item = stamp<RunItem>({ ...before, run, after });
  return (await table.write([table.swap(before, item)])).size === 0 ? item : undefined;
}

export async function latestRuns(table: StateTable): Promise<ReplayRun[]> {
  const { items } = await table.query<RunItem>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': runKey('').pk },
    ScanIndexForward: false,
    ConsistentRead: true,
    Limit: 20,
  });
  return items.map(({ run }) => run);
}

/** It fails if the run has sent this ticket before. */
export function receiptWrite(table: StateTable, run: ReplayRun, { group, id }: TicketRef): Write {
  const ticket = { group, id };
  const expiresAt = expiryAfter(run.startedAt, RETENTION);
  return table.swap(undefined, stamp<Receipt>({ ...receiptKey(run, ticket), ticket, expiresAt }));
}

export async function hasReceipt(table: StateTable, run: ReplayRun, ticket: TicketRef): Promise<boolean> {
  return (await table.get(receiptKey(run, ticket))) !== undefined;
}

export async function* sentTickets(table: StateTable, run: ReplayRun): AsyncGenerator<TicketRef> {
  const receipts = table.queryAll<Receipt>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': receiptPartition(run.id) },
    ConsistentRead: true,
    Limit: 500,
  });
  for await (const { ticket } of receipts) yield ticket;
}
