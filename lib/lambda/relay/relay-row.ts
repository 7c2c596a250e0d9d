import type { LimitFunction } from 'p-limit';
import { digest } from '../../core/digest.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import { type EncodedMessage, isDue } from '../../core/outgoing-message.ts';
import type { BrokerRecords } from '../../store/outbox/broker-records.ts';
import type { Outbox } from '../../store/outbox/outbox.ts';
import { identityOf, isTimed, type OutboxRow, shelved, unpackMessages } from '../../store/outbox/outbox-row.ts';
import { type OutboxTickets, ticketIdOf } from '../../store/outbox/outbox-ticket.ts';
import type { RowStore } from '../../store/outbox/row-store.ts';
import type { Stores } from '../../store/stores.ts';
import type { RelaySenders, SendResult } from './relay-senders.ts';
import { afterBrokerError, isOut } from './strikes.ts';
import type { Timer } from './timer.ts';

/** One invocation of the relay. */
export interface RelayRun extends Stores {
  outbox: Outbox;
  rows: RowStore;
  brokers: BrokerRecords;
  tickets: OutboxTickets;
  senders: RelaySenders;
  timer: Timer;
  /** Bounds how many rows from S3 are in memory. */
  fewAtOnce: LimitFunction;
  hasTime(): boolean;
  sent: number;
}

const LEASE_MS = MINUTE_MS;
/** Until about the next scheduled run. */
const PAUSE_MS = 50_000;
/**
 * A proxy caches routes, so it can miss one topic and find another: around a restart, and for a replay whose topic was
 * created just now. That does not last for this many.
 */
const MISSES_UNTIL_TICKET = 5;

/**
 * Sends a row if it is first in all of its lanes, and returns the rows that are worth a look next.
 *
 * Order rests on one rule: a message is sent only once the broker is known to hold all before it, because this relay
 * sent them or their rows are gone. Relays that overlap can repeat a message, but its first copy is never early.
 */
export async function relayRow(run: RelayRun, id: string): Promise<string[]> {
  const { rows, tickets, senders, clock } = run;
  const row = await rows.get(id);
  if (row?.deliverAt && !isDue(row, clock.now())) {
    await run.timer.set(id, row.deliverAt);
    return [];
  }
  if (!row || row.leaseUntil > clock.now() || senders.isDown(row.summary)) return [];
  if (row.waitsFor && !(await tickets.isClosed(row.waitsFor))) {
    if (row.dueAt <= clock.now()) await rows.change(row, shelved('aside', id, clock.now() + PAUSE_MS));
    return [];
  }
  const ahead = await rows.ahead(row);
  if (ahead.length > 0) {
    return Promise.all(
      ahead.map(async (entry) => {
        if (await rows.get(entry.id)) return entry.id;
        // Its row was sent just now, or someone deleted it by hand.
        await rows.dropEntry(entry);
        return id;
      }),
    );
  }
  return 's3' in row.messages ? run.fewAtOnce(claimAndSend, run, row) : claimAndSend(run, row);
}

async function claimAndSend(run: RelayRun, found: OutboxRow): Promise<string[]> {
  const { rows, senders, clock, log } = run;
  const row = await rows.change(found, {
    ...shelved('unsent', found.id, found.deliverAt ?? found.createdAt),
    leaseUntil: clock.now() + LEASE_MS,
    done: found.done + (found.waitsFor ? 1 : 0),
    waitsFor: undefined,
  });
  if (!row) return [found.id];

  const messages = unpackMessages(await run.bodies.read(row.messages));
  const site = senders.siteOf(row.summary);
  let messageId = '';
  for (const [done, message] of [...messages.entries()].slice(row.done)) {
    if (needsOwnRow(row, message, clock.now())) {
      await moveToOwnRow(run, row, done, message);
      continue;
    }
    const result = await senders.send(site, message, identityOf(row.id, done));
    if ('failure' in result) {
      await stop(run, { ...row, done }, message, messages.slice(done + 1), result);
      return done > row.done || result.failure === 'refused' ? followers(run, row) : [];
    }
    ({ messageId } = result);
    run.sent++;
    if (result.broker) {
      await run.brokers.note(site, result.broker, 'tookAt');
      if (row.strikes?.message === done) await run.brokers.note(site, result.broker, 'recoveredAt');
    }
    const { topic, tag, key: keys, properties } = message;
    log.info('Published', { source: row.source, topic, tag, keys, messageId, traceparent: properties.traceparent });
  }

  const removal = run.outbox.removal(row);
  if (row.replays) return [(await run.tickets.resolve(row.replays, messageId, removal)) ?? []].flat();
  await run.table.write(removal);
  return followers(run, row);
}

/** An ordinary row can hold a timed message too: from a publisher of the first release, or one whose clock is ahead. */
function needsOwnRow({ id, deliverAt, replays }: OutboxRow, message: EncodedMessage, now: number): boolean {
  return deliverAt === undefined && !replays && (isTimed(id) || !isDue(message, now));
}

/** The new row's ID is the same each time, so a relay that repeats this after a crash makes only a duplicate. */
async function moveToOwnRow(
  { outbox, table }: RelayRun,
  { id, source, summary: { site } }: OutboxRow,
  at: number,
  message: EncodedMessage,
): Promise<void> {
  const { writes } = await outbox.prepareTimed(message, { id: digest(id, at), source, site });
  if ((await table.write(writes)).size > 0) throw new Error('Another relay is moving the same timed message.');
}

/** Keeps the row for another try, or makes a ticket of its next message. */
async function stop(
  { rows, brokers, tickets, senders, outbox, table, clock }: RelayRun,
  row: OutboxRow,
  message: EncodedMessage,
  rest: EncodedMessage[],
  { failure, error, broker }: Extract<SendResult, { error: unknown }>,
): Promise<unknown> {
  const left = [message, ...rest];
  const site = senders.siteOf(row.summary);
  if (failure === 'outage') {
    const strikes = broker ? afterBrokerError(row, await brokers.get(site, broker), clock.now()) : undefined;
    if (!strikes || !isOut(strikes))
      return table.write(
        rows.keeping(row, left, { leaseUntil: 0, misses: undefined, strikes: strikes ?? row.strikes }),
      );
  }

  const misses = (row.misses ?? 0) + 1;
  const later = clock.now() + PAUSE_MS;
  if (failure === 'no-topic' && misses < MISSES_UNTIL_TICKET)
    return table.write(rows.keeping(row, left, { leaseUntil: later, misses }));
  if (row.replays) return tickets.reopen(row.replays, error, outbox.removal(row));

  const waiting = { ...shelved('aside', row.id, later), leaseUntil: 0, misses: undefined, waitsFor: ticketIdOf(row) };
  const holdsOthersUp = rest.length > 0 || message.messageGroup !== undefined;
  const writes = holdsOthersUp ? rows.keeping(row, left, waiting) : outbox.removal(row);
  return tickets.open(row, message, site, error, writes);
}

/** Whoever found one of these waiting has left it to this relay. */
async function followers({ rows }: RelayRun, { id, summary }: OutboxRow): Promise<string[]> {
  return (await rows.heads(summary.lanes)).map((head) => head.id).filter((next) => next !== id);
}
