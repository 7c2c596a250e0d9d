import { TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import { DAY_MS, MINUTE_MS } from '../../core/duration.ts';
import { expiryAfter, type Item, stamp } from '../../core/item.ts';
import type { HalfMessage, MessageToSend } from '../../core/outgoing-message.ts';
import { toItem } from '../state-table.ts';
import type { Stores } from '../stores.ts';
import type { Write } from '../writer.ts';
import { createOutbox, type Prepared } from './outbox.ts';
import { OUTBOX_ITEMS, type OutboxRow, rowKey } from './outbox-row.ts';

/**
 * How a transactional message's local transaction ended. It is written once: `committed` in that transaction, or
 * `rolled-back` by whoever asks first, which then makes that transaction fail.
 */
export interface Outcome extends Item {
  outcome: 'committed' | 'rolled-back';
  /** The outbox row that sends the message after all, should the broker drop its half. */
  standby?: string;
}

export type PublisherStores = Pick<Stores, 'table' | 'bodies' | 'clock' | 'log'>;

export interface Outcomes {
  /** The message with the property that leads a check-back to its outcome. Without an ID, that is `committed`. */
  marked(message: MessageToSend, id?: string): MessageToSend;
  /** The local transaction: the caller's writes, the outcome and the standby. It throws DynamoDB's own error. */
  commit(id: string, writes: readonly Write[], standby: Prepared): Promise<void>;
  /** The outcome, which is `rolled-back` from now on if there was none. */
  decide(id: string): Promise<Outcome>;
  /** For a half message that was just committed. Its standby stays if it is late, and then sends a copy. */
  dismiss(standby: OutboxRow): Promise<void>;
  /** Never fails: the broker asks again. */
  answer(half: HalfMessage): Promise<void>;
}

const PROPERTY = 'splashdownTransaction';
const ALREADY_COMMITTED = 'committed';
/** Longer than the broker keeps a half message. */
const RETENTION_MS = 7 * DAY_MS;
/** The commit of a half message that the broker has dropped can succeed, so only a prompt commit is trusted. */
const PROMPT_MS = 3 * MINUTE_MS;

/** Whether the `commit` of these writes failed because its outcome had been decided already. */
export function wasDecidedFirst(error: unknown, writes: readonly Write[]): boolean {
  const reasons = (error as { CancellationReasons?: { Code?: string }[] }).CancellationReasons;
  return reasons?.[writes.length]?.Code === 'ConditionalCheckFailed';
}

export function createOutcomes(stores: PublisherStores): Outcomes {
  const { table, clock, log } = stores;
  // Other stages, and producers that are not Splashdown's, can share the topic. Their messages are theirs to decide.
  const ours = `${table.name}/`;

  const outcomeOf = (id: string, outcome: Outcome['outcome'], standby?: string): Outcome =>
    stamp<Outcome>({
      pk: `${OUTBOX_ITEMS}transaction#${id}`,
      sk: 'outcome',
      outcome,
      standby,
      expiresAt: expiryAfter(clock.now(), RETENTION_MS / 1_000),
    });

  async function decide(id: string): Promise<Outcome> {
    const fence = outcomeOf(id, 'rolled-back');
    const write = table.swap(undefined, fence);
    const unmet = await table.write([write]);
    if (unmet.size === 0) return fence;
    const found = toItem<Outcome>(unmet.get(write));
    if (!found) throw new Error(`DynamoDB did not return the outcome of the transaction ${id}.`);
    return found;
  }

  async function dismiss(standby: OutboxRow): Promise<void> {
    if (clock.now() - standby.createdAt < PROMPT_MS) await table.write(createOutbox(stores).removal(standby));
  }

  async function answer(half: HalfMessage, id: string): Promise<void> {
    if (id === ALREADY_COMMITTED) return half.end('committed');
    const { outcome, standby } = await decide(id);
    await half.end(outcome);
    log.info('Check-back answered', { messageId: half.messageId, outcome });
    const row = standby && (await table.get<OutboxRow>(rowKey(standby)));
    if (row) await dismiss(row);
  }

  return {
    decide,
    dismiss,
    marked: (message, id = ALREADY_COMMITTED) => ({
      ...message,
      properties: { ...message.properties, [PROPERTY]: ours + id },
    }),
    async commit(id, writes, standby) {
      // Last, so that the caller's cancellation reasons keep their positions.
      const added = [table.swap(undefined, outcomeOf(id, 'committed', standby.row.id)), ...standby.writes];
      await table.client.send(new TransactWriteItemsCommand({ TransactItems: [...writes, ...added] }));
    },
    async answer(half) {
      const mark = half.properties[PROPERTY];
      if (!mark?.startsWith(ours)) return;
      await answer(half, mark.slice(ours.length)).catch((error) =>
        log.warn('A check-back was not answered', { messageId: half.messageId, error }),
      );
    },
  };
}
