import { randomUUID } from 'node:crypto';
import { DAY_MS } from '../../core/duration.ts';
import { inlineBody, type StoredBody } from '../../core/envelope.ts';
import type { Held } from '../../core/held.ts';
import { stamp } from '../../core/item.ts';
import { type EncodedMessage, isDue } from '../../core/outgoing-message.ts';
import { bodyRemoval, type Removal } from '../due.ts';
import { sortable } from '../held/held-item.ts';
import type { Stores } from '../stores.ts';
import type { Write } from '../writer.ts';
import {
  type LaneEntry,
  laneKey,
  lanesOf,
  OUTBOX_BODIES,
  type OutboxRow,
  packMessages,
  refuseOversizedRow,
  rowKey,
  shelved,
  summaryOf,
  timedId,
} from './outbox-row.ts';

export interface RowOptions extends Pick<OutboxRow, 'source' | 'replays'> {
  id?: string;
  /** The broker to send to, if not the first. */
  site?: string;
  /** The relay leaves the row alone until then. */
  notBefore?: number;
}

export interface Prepared {
  /** That of the messages that are due, if there are any. */
  row: OutboxRow;
  /** For one transaction: each row, one more write for each whose messages are in S3, and an entry for each group. */
  writes: Write[];
}

/** The publisher's side of the outbox. */
export interface Outbox {
  /** The messages are sent if and only if the writes are committed, which must be within a day. */
  prepare(messages: readonly EncodedMessage[], options: RowOptions): Promise<Prepared>;
  /** Gives one message a timed row, whose ID does not depend on whether it is due by now. */
  prepareTimed(message: EncodedMessage, options: RowOptions & { id: string }): Promise<Prepared>;
  /** Sends an outbox ticket's message again. Commit them with the ticket's change to `replaying`. */
  replayWrites(held: Held): Promise<Write[]>;
  /** Whether an unsent row has this message's topic and message group. */
  holdsGroupOf(message: EncodedMessage): Promise<boolean>;
  /** The writes that take a row out of the outbox. */
  removal(row: OutboxRow): Write[];
}

/** A batch's messages are prepared side by side, and committed in the order in which that ends. */
let lastPlace = 0;

export function createOutbox({ table, bodies, clock }: Pick<Stores, 'table' | 'bodies' | 'clock'>): Outbox {
  /** The number of the lane's last place, or 0 if it is empty. */
  async function endOf(lane: string): Promise<number> {
    const { items } = await table.query<LaneEntry>({
      KeyConditionExpression: 'pk = :pk',
      values: { ':pk': laneKey(lane, '').pk },
      ScanIndexForward: false,
      ConsistentRead: true,
      Limit: 1,
    });
    return Number.parseInt(items[0]?.sk ?? '0', 10);
  }

  /** The cleanup is written first and cancelled by the commit, so a commit that never comes leaves nothing behind. */
  async function store(id: string, bytes: Uint8Array): Promise<{ body: StoredBody; writes: Write[] }> {
    const inline = inlineBody(bytes);
    if (inline) return { body: inline, writes: [] };
    const body = { s3: OUTBOX_BODIES + id };
    const cleanup = cleanupOf(id, body, clock.now() + DAY_MS);
    await table.write([table.put(cleanup)]);
    await bodies.upload(body, bytes);
    return { body, writes: [table.remove(cleanup)] };
  }

  async function prepareRow(
    id: string,
    messages: readonly EncodedMessage[],
    { site, notBefore, ...options }: Omit<RowOptions, 'id'> & Pick<OutboxRow, 'deliverAt'>,
  ): Promise<Prepared> {
    const stored = await store(id, packMessages(messages));
    // A replay takes the turn of its message, whose row still stands in the lane.
    const lanes = options.replays ? [] : lanesOf(messages);
    const ends = await Promise.all(lanes.map(endOf));
    const now = clock.now();
    // Behind all that is committed, whatever the clocks say. The same place in each lane, so no two rows deadlock.
    lastPlace = Math.max(now * 1_000, lastPlace, ...ends) + 1;
    const place = `${sortable(lastPlace)}#${id}`;
    const row = stamp<OutboxRow>({
      ...rowKey(id),
      ...shelved('unsent', id, options.deliverAt ?? notBefore ?? now),
      ...options,
      id,
      createdAt: now,
      messages: stored.body,
      done: 0,
      place,
      leaseUntil: notBefore ?? 0,
      summary: { ...summaryOf(id, site, messages), lanes },
    });
    const entries = lanes.map((lane) => stamp<LaneEntry>({ ...laneKey(lane, place), id }));
    return { row, writes: [...[row, ...entries].map(table.put), ...stored.writes] };
  }

  const prepare: Outbox['prepare'] = async (messages, { id = randomUUID(), ...options }) => {
    refuseOversizedRow(messages);
    const now = clock.now();
    const due = messages.filter((message) => isDue(message, now));
    const timed = messages.filter((message) => !isDue(message, now));
    if (timed.length === 0) return prepareRow(id, due, options);
    const deliverAt = timed.length === 1 ? timed[0]?.deliverAt : undefined;
    const later = await prepareRow(timedId(id), timed, { ...options, deliverAt });
    if (due.length === 0) return later;
    const { row, writes } = await prepareRow(id, due, options);
    return { row, writes: [...writes, ...later.writes] };
  };

  return {
    prepare,
    prepareTimed: (message, { id, ...options }) =>
      prepareRow(timedId(id), [message], { ...options, deliverAt: message.deliverAt }),

    async replayWrites({ id, envelope, edited }) {
      const { site, topic, tag, keys, properties, messageGroup, deliverAt } = envelope;
      const body = await bodies.read((edited ?? envelope).body);
      const message = { topic, tag: tag || undefined, key: keys, properties, messageGroup, deliverAt, body };
      return (await prepare([message], { source: 'replay', site, replays: id })).writes;
    },

    holdsGroupOf: async (message) => (await Promise.all(lanesOf([message]).map(endOf))).some((end) => end > 0),

    removal: (row) => [
      table.delete(row),
      ...row.summary.lanes.map((lane) => table.delete(laneKey(lane, row.place))),
      ...('s3' in row.messages ? [table.put(cleanupOf(row.id, row.messages, clock.now()))] : []),
    ],
  };
}

function cleanupOf(id: string, body: StoredBody, at: number): Removal {
  return bodyRemoval({ pk: rowKey(id).pk, sk: 'cleanup' }, id, body, at);
}
