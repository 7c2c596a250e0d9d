import { randomUUID } from 'node:crypto';
import { MINUTE_MS } from '../core/duration.ts';
import type { EncodedMessage, HalfMessage } from '../core/outgoing-message.ts';
import type { HalfSender } from '../rocketmq/transactions.ts';
import type { Outbox, Prepared } from '../store/outbox/outbox.ts';
import { identityOf } from '../store/outbox/outbox-row.ts';
import { type Outcomes, type PublisherStores, wasDecidedFirst } from '../store/outbox/outcomes.ts';
import type { Write } from '../store/writer.ts';
import type { TopicSenders } from './topic-senders.ts';

export interface TransactionServices extends PublisherStores {
  source: string;
  outbox: Outbox;
  outcomes: Outcomes;
  halfSenders: TopicSenders<HalfSender>;
}

/** The broker drops a half message after about eight minutes of check-backs that nobody answered. */
const STANDBY_MS = 15 * MINUTE_MS;

/** Half message, local transaction, commit. Wherever the process dies, the recorded outcome decides. */
export async function sendInTransaction(
  stores: TransactionServices,
  message: EncodedMessage,
  writes: readonly Write[],
): Promise<{ messageId: string }> {
  const { outbox, outcomes, clock, log, source } = stores;
  const standby = await outbox.prepare([message], { source, notBefore: clock.now() + STANDBY_MS });
  const { id, half } = await stores.halfSenders.withRetries(message.topic, async ({ sendHalf }) => {
    // New for each try, so that a half message whose answer was lost is rolled back.
    const id = randomUUID();
    return { id, half: await sendHalf(outcomes.marked({ ...message, identity: identityOf(standby.row.id, 0) }, id)) };
  });
  await commitLocally(stores, id, half, writes, standby);
  try {
    await half.end('committed');
    await outcomes.dismiss(standby.row);
  } catch (error) {
    log.warn('The writes are committed, and the message follows later', { messageId: half.messageId, error });
  }
  return { messageId: half.messageId };
}

async function commitLocally(
  { outcomes, log }: TransactionServices,
  id: string,
  half: HalfMessage,
  writes: readonly Write[],
  standby: Prepared,
): Promise<void> {
  try {
    await outcomes.commit(id, writes, standby);
  } catch (error) {
    try {
      // An error does not prove that nothing was written, or that nothing will be.
      if ((await outcomes.decide(id)).outcome === 'committed') return;
      await half.end('rolled-back');
    } catch (cause) {
      log.warn('A half message is left to its check-back', { messageId: half.messageId, error: cause });
    }
    if (!wasDecidedFirst(error, writes)) throw error;
    throw new Error('The broker asked before the writes were committed, so both were rolled back. Try again.', {
      cause: error,
    });
  }
}
