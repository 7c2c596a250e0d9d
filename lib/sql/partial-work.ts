import { Unwritable } from '../core/errors.ts';
import { promptly } from './begin.ts';
import type { Driver, GuardRow, Session } from './driver.ts';
import { openNote } from './pruning.ts';

/**
 * Notes on a key whose work may hold only in part. Each is one more row of the guard's table, under a name that no
 * group can have, so they need no new column and no grant but INSERT.
 *
 * `#begun` goes in before a statement that may commit by itself, and `#ended` with the guard's own commit. So even
 * after a crash, the first without the second shows an early commit. `#partial` records what the guard saw afterwards.
 */
const NOTES = ['#begun', '#ended', '#partial'] as const;

export function addNote(session: Session<unknown>, note: (typeof NOTES)[number], row: GuardRow): Promise<unknown> {
  return session.insert([note, row[1], row[2]]);
}

export async function isPartial(session: Session<unknown>, [, key]: GuardRow): Promise<boolean> {
  const notes = await session.groupsWith(key, NOTES);
  return notes.includes('#partial') || (notes.includes('#begun') && !notes.includes('#ended'));
}

/** Keeps the work from running again, and from passing for a duplicate. */
export async function recordPartial(session: Session<unknown>, row: GuardRow): Promise<void> {
  await session.run('START TRANSACTION');
  await session.insert(row, [openNote(row)]);
  await addNote(session, '#partial', row);
  await session.commit();
}

/** On a connection of its own, as the work's has gone back to the pool. The error is reported even if this fails. */
export async function noteLostStatement(driver: Driver<unknown>, row: GuardRow): Promise<void> {
  const session = await driver.connect().catch(() => undefined);
  if (!session) return;
  try {
    await promptly(session.begin());
    await addNote(session, '#partial', row);
    await session.commit();
    await session.release();
  } catch {
    session.destroy();
  }
}

export function partialWork([, key]: GuardRow, why: string, cause?: unknown): Unwritable {
  return new Unwritable(
    `Only a part of the work inside once() may hold: ${why}. It will not run again by itself. Check its data, and see "Work that holds in part" in docs/sql.md. Its idempotency_key is '${key}'.`,
    cause === undefined ? undefined : { cause },
  );
}
