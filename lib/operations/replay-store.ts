import { randomUUID } from 'node:crypto';
import { InputError } from '../core/errors.ts';
import { expiryAfter, type Item, type ItemKey, stamp } from '../core/item.ts';
import type { Write } from '../store/writer.ts';
import type { Stage } from './stage.ts';
import type { ReplayRequest, ReplayRun, TicketRef } from './types.ts';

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

export async function storeRun(stage: Stage, request: ReplayRequest): Promise<ReplayRun> {
  const { table, clock } = stage.stores;
  const now = clock.now();
  const run: ReplayRun = {
    // Sorts by time.
    id: `${now.toString(36)}-${randomUUID().slice(0, 6)}`,
    by: stage.operator,
    startedAt: now,
    updatedAt: now,
    request,
    phase: 'sending',
    sent: 0,
    resolved: 0,
    reopened: 0,
    skipped: {},
  };
  await table.write([table.put(stamp<RunItem>({ ...runKey(run.id), run, expiresAt: expiryAfter(now, RETENTION) }))]);
  return run;
}

export async function readRun({ stores }: Stage, id: string): Promise<RunItem> {
  const item = /^[\w-]{1,40}$/.test(id) ? await stores.table.get<RunItem>(runKey(id)) : undefined;
  if (item && stores.clock.now() < (item.expiresAt ?? 0) * 1_000) return item;
  throw new InputError(`There is no replay "${id}". "splashdown dlq replays" lists them, for 30 days.`);
}

/** Whoever saves a run first after reading it has it, so two processes never work on one for more than a batch. */
export async function saveRun({ stores }: Stage, before: RunItem, run: ReplayRun, after?: string): Promise<RunItem> {
  const item = stamp<RunItem>({ ...before, run: { ...run, updatedAt: stores.clock.now() }, after });
  if ((await stores.table.write([stores.table.swap(before, item)])).size === 0) return item;
  throw new InputError(`The replay ${run.id} was resumed from another terminal or console, and goes on there.`);
}

export async function latestRuns({ stores }: Stage): Promise<ReplayRun[]> {
  const { items } = await stores.table.query<RunItem>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': runKey('').pk },
    ScanIndexForward: false,
    ConsistentRead: true,
    Limit: 20,
  });
  return items.map(({ run }) => run);
}

/** It fails if the run has sent this ticket before. */
export function receiptWrite({ stores }: Stage, run: ReplayRun, { group, id }: TicketRef): Write {
  const ticket = { group, id };
  const expiresAt = expiryAfter(run.startedAt, RETENTION);
  return stores.table.swap(undefined, stamp<Receipt>({ ...receiptKey(run, ticket), ticket, expiresAt }));
}

export async function hasReceipt({ stores }: Stage, run: ReplayRun, ticket: TicketRef): Promise<boolean> {
  return (await stores.table.get(receiptKey(run, ticket))) !== undefined;
}

export async function* sentTickets({ stores }: Stage, run: ReplayRun): AsyncGenerator<TicketRef> {
  const receipts = stores.table.queryAll<Receipt>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': receiptPartition(run.id) },
    ConsistentRead: true,
    Limit: 500,
  });
  for await (const { ticket } of receipts) yield ticket;
}
