import type { DynamoDBRecord, SQSRecord } from 'aws-lambda';
import pLimit from 'p-limit';
import { createEmitter } from '../../aws/emf.ts';
import type { Platform } from '../../aws/platform.ts';
import { openStageSender } from '../../rocketmq/stage-sender.ts';
import { createBrokerRecords } from '../../store/outbox/broker-records.ts';
import { keepQueuesIn } from '../../store/outbox/kept-queues.ts';
import { createOutbox } from '../../store/outbox/outbox.ts';
import { rowIdOf } from '../../store/outbox/outbox-row.ts';
import { createOutboxTickets } from '../../store/outbox/outbox-ticket.ts';
import { createOutcomes } from '../../store/outbox/outcomes.ts';
import { createRowStore } from '../../store/outbox/row-store.ts';
import { createStores } from '../../store/stores.ts';
import { timerQueue } from '../../topology/timer-queue.ts';
import type { Topology } from '../../topology/topology.ts';
import { dueRows, oldestAge } from './due-rows.ts';
import { type RelayRun, relayRow } from './relay-row.ts';
import { type OpenSender, openRelaySenders } from './relay-senders.ts';
import { createTimer, wokenRows } from './timer.ts';

/** Records of the state table's stream or of the timer queue, or none for a scheduled run. */
export interface RelayEvent {
  Records?: (DynamoDBRecord | SQSRecord)[];
}

const ROWS_AT_ONCE = 32;
const LARGE_ROWS_AT_ONCE = 3;
/** A stream's shard waits for its batch, and the next scheduled run starts a minute after this one. */
const BUDGET_MS = { stream: 20_000, scheduled: 55_000 };

/** For `mapStream` in a local run: what `NEW_ROWS` matches. */
export function isNewRow(record: DynamoDBRecord): boolean {
  return record.eventName === 'INSERT' && rowIdOf(record) !== undefined;
}

/**
 * Sends the outbox to the broker. The stream and the timer only make it prompt: a batch never fails, since that would
 * block its shard, and whatever it leaves is in the index for the scheduled run.
 */
export function createRelayHandler(
  topology: Topology,
  platform: Platform,
  openSender?: OpenSender,
): (event: RelayEvent) => Promise<void> {
  const stores = createStores(platform);
  const { clock, log } = stores;
  const emit = createEmitter(platform, topology.prefix);
  const { transactionalTopics } = topology;
  const keepQueues = keepQueuesIn(stores.table, Object.values(topology.brokers)[0]);
  const sending = { transactionalTopics, checkBacks: createOutcomes(stores), keepQueues };
  const openReal: OpenSender = (connection, topic) => openStageSender(sending, connection, topic);
  const rows = createRowStore(stores.table);
  const shared = {
    ...stores,
    outbox: createOutbox(stores),
    rows,
    timer: createTimer(platform, timerQueue(topology).name, rows),
    brokers: createBrokerRecords(stores),
    tickets: createOutboxTickets(stores),
    fewAtOnce: pLimit(LARGE_ROWS_AT_ONCE),
  };

  return async ({ Records }) => {
    const until = clock.now() + BUDGET_MS[Records ? 'stream' : 'scheduled'];
    const senders = openRelaySenders(topology, platform, log, openSender ?? openReal);
    const run: RelayRun = { ...shared, senders, hasTime: () => clock.now() < until, sent: 0 };
    if (!Records) emit({}, { OutboxAge: await oldestAge(run) });

    // First, so that no row becomes due between the two looks at the index and is missed by both.
    const lookingAhead = Records ? [] : [run.timer.lookAhead()];
    const ids = Records ? new Set(Records.flatMap(rowsOf)).values() : dueRows(run);
    const sending = Array.from({ length: ROWS_AT_ONCE }, () => work(run, ids));
    const workers = await Promise.allSettled([...lookingAhead, ...sending]);
    await senders.close();
    if (run.sent > 0) emit({}, { OutboxSent: run.sent });
    for (const worker of workers) if (worker.status === 'rejected') throw worker.reason;
  };
}

function rowsOf(record: DynamoDBRecord | SQSRecord): string[] {
  return 'body' in record ? wokenRows(record) : [rowIdOf(record) ?? []].flat();
}

async function work(run: RelayRun, ids: Iterable<string> | AsyncIterable<string>): Promise<void> {
  for await (const first of ids) {
    const next = new Set([first]);
    for (const id of next) {
      if (!run.hasTime()) return;
      next.delete(id);
      try {
        for (const follower of await relayRow(run, id)) next.add(follower);
      } catch (error) {
        run.log.error('A row stays in the outbox for the next scheduled run', { row: id, error });
      }
    }
  }
}
