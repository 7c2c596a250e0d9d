import { StatusError } from './status-error.ts';
import type { StoredMessage } from './stored-message.ts';

export interface Lease {
  message: StoredMessage;
  attempt: number;
  handle: string;
  visibleAt: number;
}

export interface TakeRules {
  now: number;
  count: number;
  invisibleMs: number;
  ordered: boolean;
  matches(message: StoredMessage): boolean;
  deliveries: number;
  /** Takes a message that has had all of its deliveries. */
  deadLetter(message: StoredMessage): void;
}

/** How far one group has come in one queue. */
export interface QueueCursor {
  take(rules: TakeRules): Lease[];
  acknowledge(handle: string, now: number): void;
  /** Gives the new handle. */
  hide(handle: string, now: number, delayMs: number): string;
  /** Messages that are not yet acknowledged or filtered out. */
  backlog(): number;
  /** When a hidden message next comes back after `now`. */
  nextDueAt(now: number): number;
}

export function queueOfHandle(handle: string): number {
  return Number.parseInt(handle, 10);
}

export function createQueueCursor(messages: StoredMessage[]): QueueCursor {
  /** By offset, in rising order. */
  const leases = new Map<number, Lease>();
  let next = 0;
  let serial = 0;

  const lease = (message: StoredMessage, attempt: number, visibleAt: number): Lease => {
    const made = {
      message,
      attempt,
      visibleAt,
      handle: [message.queue, message.offset, visibleAt, serial++].join(' '),
    };
    leases.set(message.offset, made);
    return made;
  };
  /** A handle that was replaced finds nothing, and is no error. */
  const find = (handle: string, now: number): Lease | undefined => {
    const [, offset = -1, visibleAt = 0] = handle.split(' ').map(Number);
    if (visibleAt <= now) throw new StatusError('expiredHandle', 'receipt handle is expired');
    const found = leases.get(offset);
    return found?.handle === handle ? found : undefined;
  };

  return {
    take({ now, count, invisibleMs, ordered, matches, deliveries, deadLetter }) {
      const due = [...leases.values()].filter(({ visibleAt }) => visibleAt <= now);
      if (ordered && due.length < leases.size) return [];
      const taken: Lease[] = [];
      const deliver = (message: StoredMessage, spent: number): void => {
        if (spent < deliveries) return void taken.push(lease(message, spent + 1, now + invisibleMs));
        leases.delete(message.offset);
        deadLetter({ ...message, spent });
      };
      for (const { message, attempt } of due) if (taken.length < count) deliver(message, attempt);
      for (const end = messages.length; taken.length < count && next < end; next++) {
        const message = messages[next] as StoredMessage;
        if (matches(message)) deliver(message, message.spent ?? 0);
      }
      return taken;
    },
    acknowledge(handle, now) {
      const found = find(handle, now);
      if (found) leases.delete(found.message.offset);
    },
    hide(handle, now, delayMs) {
      const found = find(handle, now);
      return found ? lease(found.message, found.attempt, now + delayMs).handle : handle;
    },
    backlog: () => leases.size + messages.length - next,
    nextDueAt: (now) =>
      [...leases.values()].reduce(
        (first, { visibleAt }) => (visibleAt > now ? Math.min(first, visibleAt) : first),
        Infinity,
      ),
  };
}
