import { Unwritable } from '../core/errors.ts';
import { promptly } from './begin.ts';
import { type Driver, type GuardRow, rowId, type Session } from './driver.ts';
import { openNote } from './pruning.ts';

/**
 * Notes on a key whose work may hold only in part. Each is one more row of the guard's table, under a name that no
 * group can have, so they need no new column and no grant but INSERT.
 *
 * `#begun` goes in before a statement that may commit by itself, and `#ended` with the guard's own commit. So even
 * after a crash, the first without the second shows an early commit. `#partial` records what the guard saw afterwards.
 */
const NOTES = ['#begun', '#ended', '#partial'] as const;

export function addNotes(session: Session<unknown>, note: (typeof NOTES)[number], rows: GuardRow[]): Promise<unknown> {
  return session.insert(rows.map(([, key, readableKey]) => [note, key, readableKey]));
}

/** The first of the rows whose work may hold only in part. */
export async function findPartial(session: Session<unknown>, rows: GuardRow[]): Promise<GuardRow | undefined> {
  const keys = rows.map(([, key]) => key);
  const notes = await session.find(NOTES, keys);
  const has = (note: (typeof NOTES)[number], key: string): boolean => notes.has(rowId([note, key]));
  return rows.find(([, key]) => has('#partial', key) || (has('#begun', key) && !has('#ended', key)));
}

/** Keeps the work from running again, and from passing for a duplicate. */
export async function recordPartial(session: Session<unknown>, rows: GuardRow[]): Promise<void> {
  await session.run('START TRANSACTION');
  await session.insert([...rows, ...rows.map(openNote)]);
  await addNotes(session, '#partial', rows);
  await session.commit();
}

/** On a connection of its own, as the work's has gone back to the pool. The error is reported even if this fails. */
export async function noteLostStatement(driver: Driver<unknown>, rows: GuardRow[]): Promise<void> {
  const session = await driver.connect().catch(() => undefined);
  if (!session) return;
  try {
    await promptly(session.begin());
    await addNotes(session, '#partial', rows);
    await session.commit();
    await session.release();
  } catch {
    session.destroy();
  }
}

export function partialWork(method: string, rows: GuardRow[], why: string, cause?: unknown): Unwritable {
  const others = rows.length > 1 ? `, and it was also for ${rows.length - 1} more` : '';
  return new Unwritable(
    `Only a part of the work inside ${method} may hold: ${why}. It will not run again by itself. Check its data, and see "Work that holds in part" in docs/sql.md. Its idempotency_key is '${rows[0]?.[1]}'${others}.`,
    cause === undefined ? undefined : { cause },
  );
}
