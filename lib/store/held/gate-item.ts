import { digest } from '../../core/digest.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import type { Envelope } from '../../core/envelope.ts';
import { type Item, type ItemKey, stamp } from '../../core/item.ts';
import type { LinePlace } from '../../core/line-order.ts';
import { type Due, type DueTask, due } from '../due.ts';
import { sortable } from './held-item.ts';

/** Exists while an order key is busy: a message holds it, or messages wait in line, or both. */
export interface Gate extends Item, Partial<Due> {
  /** The message that is being handled, or that failed and has not reached the line yet. */
  holder?: string;
  /** Present once a message has joined the line. */
  summary?: { chore: Extract<DueTask, { nudge: unknown }> };
  /** The sort key of the place in line that was written along with the gate. */
  joined?: string;
  /** The key of each message in its line is checked, or is due to be. A sort key: only up to there. */
  lineChecked?: true | string;
}

const linePartition = (group: string, orderKey: string): string => `${group}#line#${digest(orderKey)}`;

export const gateKey = (group: string, orderKey: string): ItemKey => ({
  pk: linePartition(group, orderKey),
  sk: 'gate',
});

/** Sorts by the broker's order, not by arrival: a redriven message joins the line after its successors. */
export function placeInLine(group: string, { id, orderKey = id, storedAt, place }: Envelope): ItemKey {
  return { pk: linePartition(group, orderKey), sk: `held#${sortable(storedAt)}#${sortable(place.offset)}#${id}` };
}

export interface LineEntry extends ItemKey {
  id: string;
  queue?: string;
}

export function placeOfEntry({ sk, queue }: LineEntry): LinePlace {
  const [, storedAt, offset] = sk.split('#');
  return { queue, storedAt: Number(storedAt), offset: Number(offset) };
}

export function gateHeldBy(group: string, { id, orderKey = id }: Envelope): Gate {
  return stamp<Gate>({ ...gateKey(group, orderKey), holder: id });
}

/** The gate once this message is in its line, and so holds it no more. The sweep nudges it from a minute from now. */
export function gateWithLine(group: string, envelope: Envelope, before: Gate | undefined, now: number): Gate {
  const { id, orderKey = id } = envelope;
  return stamp<Gate>({
    ...gateKey(group, orderKey),
    ...due(orderKey, now + MINUTE_MS),
    ...(before?.holder !== id && { holder: before?.holder }),
    lineChecked: !before?.summary || before.lineChecked,
    joined: placeInLine(group, envelope).sk,
    summary: { chore: { group, nudge: { held: id, orderKey }, since: now } },
  });
}
