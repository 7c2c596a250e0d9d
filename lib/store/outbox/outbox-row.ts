import type { DynamoDBRecord } from 'aws-lambda';
import { digest } from '../../core/digest.ts';
import { inlineBody, type StoredBody } from '../../core/envelope.ts';
import { InputError } from '../../core/errors.ts';
import type { Item, ItemKey } from '../../core/item.ts';
import { type EncodedMessage, isDue } from '../../core/outgoing-message.ts';
import { type Due, shardOf } from '../due.ts';

/** Starts the `pk` of all that a publisher touches, for grants. The second `#` keeps out a group named `outbox`. */
export const OUTBOX_ITEMS = 'outbox##';
/** Starts the S3 key of messages too large for their row. No lifecycle rule may cover it. */
export const OUTBOX_BODIES = 'outbox/';

const ROW = 'row';
/** The sort key of a row of timed messages, under which a relay of the first release does not look. */
const TIMED_ROW = 'timed';

/**
 * The messages of one transaction. The row exists from that commit until the broker holds the last of them.
 *
 * Those that are not due yet go into a timed row. If there are several, the relay then gives each a row of its own,
 * since a transaction has no room for a hundred rows.
 */
export interface OutboxRow extends Item, Due {
  id: string;
  /** Who published them, for logs and tickets. */
  source: string;
  createdAt: number;
  /** In a timed row of one message: when that is due. */
  deliverAt?: number;
  /** All of the messages, as `packMessages` writes them. */
  messages: StoredBody;
  /** How many are out of the way: sent, or settled through a ticket. */
  done: number;
  /** Where the row stands in each of its lanes. */
  place: string;
  /** No other relay takes the row before this. That spares duplicates; order does not depend on it. */
  leaseUntil: number;
  /** The ticket of the next message. The rest wait until it is closed. */
  waitsFor?: string;
  /** The ticket whose replay this row is. */
  replays?: string;
  /** How often the next message's topic was not found on a broker that was up. */
  misses?: number;
  strikes?: Strikes;
  summary: RowSummary;
}

/** How often a message failed on a broker that took others. */
export interface Strikes {
  /** Its place in the row. A relay of the first release moves on to the next and leaves this as it is. */
  message: number;
  count: number;
  /** The last strike, or else the first failure. */
  at: number;
}

/** What a scheduled run sees of a row in the index. */
export interface RowSummary {
  id: string;
  /** The broker to send to, if not the first. */
  site?: string;
  topics: string[];
  lanes: string[];
}

/** A lane lists the unsent rows of one message group of one topic. Unlike an index, it can be read consistently. */
export interface LaneEntry extends Item {
  id: string;
}

export const timedId = (id: string): string => `${TIMED_ROW}-${id}`;
export const isTimed = (id: string): boolean => id.startsWith(timedId(''));

export const rowKey = (id: string): ItemKey => ({ pk: OUTBOX_ITEMS + id, sk: isTimed(id) ? TIMED_ROW : ROW });
/** Names one message of a row, whoever sends it and however often. */
export const identityOf = (id: string, at: number): string => `${id}#${at}`;
export const laneKey = (lane: string, place: string): ItemKey => ({ pk: `${OUTBOX_ITEMS}lane#${lane}`, sk: place });

/** The row that a record of the table's stream is about, if it is about one. */
export function rowIdOf({ dynamodb }: DynamoDBRecord): string | undefined {
  const [pk, sk] = [dynamodb?.Keys?.pk?.S, dynamodb?.Keys?.sk?.S];
  return (sk === ROW || sk === TIMED_ROW) && pk?.startsWith(OUTBOX_ITEMS) ? pk.slice(OUTBOX_ITEMS.length) : undefined;
}

/** The records of the table's stream that the relay wants, as Lambda's filter pattern. They need only their keys. */
export const NEW_ROWS = {
  eventName: ['INSERT'],
  dynamodb: { Keys: { pk: { S: [{ prefix: OUTBOX_ITEMS }] }, sk: { S: [ROW, TIMED_ROW] } } },
};

/**
 * `unsent` rows are due from their birth or their `deliverAt`, so the first in the index has waited longest. Those
 * that wait for a ticket are set `aside`, where they cannot use up the time that a scheduled run has for the others.
 */
export type Shelf = 'unsent' | 'aside';

export const shelfPartition = (shelf: Shelf, shard: number): string => `${OUTBOX_ITEMS}${shelf}#${shard}`;

export function shelved(shelf: Shelf, id: string, dueAt: number): Due {
  return { duePk: shelfPartition(shelf, shardOf(id)), dueAt };
}

export function lanesOf(messages: readonly EncodedMessage[]): string[] {
  return [
    ...new Set(messages.flatMap(({ topic, messageGroup }) => (messageGroup ? [digest(topic, messageGroup)] : []))),
  ];
}

export function summaryOf(id: string, site: string | undefined, messages: readonly EncodedMessage[]): RowSummary {
  return { id, site, topics: [...new Set(messages.map(({ topic }) => topic))], lanes: lanesOf(messages) };
}

const ROW_LIMITS = { messages: 100, bytes: 16 * 1024 * 1024 };

const bodyBytes = (messages: readonly EncodedMessage[]): number =>
  messages.reduce((sum, { body }) => sum + body.length, 0);

/** The relay holds a row in memory. */
export function refuseOversizedRow(messages: readonly EncodedMessage[]): void {
  if (messages.length <= ROW_LIMITS.messages && bodyBytes(messages) <= ROW_LIMITS.bytes) return;
  throw new InputError('One transaction publishes at most 100 messages and 16 MiB. Split the work.');
}

/** The most that these messages take of a transaction: a write for each row, each object in S3 and each lane. */
export function roomFor(messages: readonly EncodedMessage[], now: number): { writes: number; bytes: number } {
  if (messages.length === 0) return { writes: 0, bytes: 0 };
  // A timed message may be due by the time that the rows are made.
  const mayBeTwo = messages.length > 1 && messages.some((message) => !isDue(message, now));
  const large = mayBeTwo && !fitInRow(messages);
  return { writes: (large ? 4 : 2) + lanesOf(messages).length, bytes: large ? 350_000 : 200_000 };
}

function fitInRow(messages: readonly EncodedMessage[]): boolean {
  // What is far too large is not worth packing.
  return bodyBytes(messages) < 200_000 && inlineBody(packMessages(messages)) !== undefined;
}

export function packMessages(messages: readonly EncodedMessage[]): Uint8Array {
  const packed = messages.map((message) => ({ ...message, body: Buffer.from(message.body).toString('base64') }));
  return Buffer.from(JSON.stringify(packed));
}

export function unpackMessages(bytes: Uint8Array): EncodedMessage[] {
  const packed: (Omit<EncodedMessage, 'body'> & { body: string })[] = JSON.parse(Buffer.from(bytes).toString());
  return packed.map((message) => ({ ...message, body: Buffer.from(message.body, 'base64') }));
}
