import { type Clock, WAIT_OVER } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { deadLetterTopic } from '../../rocketmq/dead-letters.ts';
import type { Filter } from '../../topology/subscription.ts';
import { compileFilter } from './filter.ts';
import type { BrokerLayout, GroupLayout, TopicType } from './layout.ts';
import { createQueueCursor, type Lease, type QueueCursor, queueOfHandle } from './queue-cursor.ts';
import { StatusError } from './status-error.ts';
import { checkMessage, type NewMessage, type StoredMessage } from './stored-message.ts';

export interface Poll {
  group: string;
  topic: string;
  filter: Filter;
  count: number;
  invisibleMs: number;
  waitMs: number;
  signal?: AbortSignal;
}

/** A broker's topics, groups and messages, in memory and on the given clock. It throws `StatusError`. */
export interface MessageStore {
  /** Adds topics and groups. A group that exists takes the new settings. */
  create(layout: BrokerLayout): void;
  topic(name: string): { type: TopicType; queues: unknown[] };
  group(name: string): Required<GroupLayout>;
  /** Refuses what `publish` would, for a message that is published only once its transaction commits. */
  checkTransactional(message: NewMessage): void;
  publish(message: NewMessage, options?: { transactional: boolean }): void;
  receive(poll: Poll): Promise<Lease[]>;
  acknowledge(group: string, topic: string, handle: string): void;
  /** Gives the new handle. */
  hide(group: string, topic: string, handle: string, delayMs: number): string;
  /** Messages that the group has yet to acknowledge or filter out, those still delayed included. */
  backlog(group: string, topic: string): number;
}

interface Topic {
  type: TopicType;
  queues: StoredMessage[][];
  delayed: NewMessage[];
  /** By group. */
  cursors: Map<string, QueueCursor[]>;
  polls: Set<AbortController>;
  stored: number;
}

export function createMessageStore(clock: Clock): MessageStore {
  const topics = new Map<string, Topic>();
  const groups = new Map<string, Required<GroupLayout>>();
  let turn = 0;

  const topicNamed = (name: string): Topic => topics.get(name) ?? refuse('noTopic', `topic not found: ${name}`);
  const groupNamed = (name: string): Required<GroupLayout> =>
    groups.get(name) ?? refuse('noGroup', `group not found: ${name}`);
  const cursorsOf = (group: string, topic: Topic): QueueCursor[] => {
    const cursors = topic.cursors.get(group) ?? topic.queues.map(createQueueCursor);
    topic.cursors.set(group, cursors);
    return cursors;
  };
  const withCursor = <Result>(
    group: string,
    name: string,
    handle: string,
    use: (cursor: QueueCursor) => Result,
  ): Result => {
    const topic = topicNamed(name);
    const result = use(cursorsOf(group, topic)[queueOfHandle(handle)] ?? refuse('expiredHandle', 'unknown handle'));
    wake(topic);
    return result;
  };

  const create: MessageStore['create'] = (layout) => {
    for (const [name, { type = 'NORMAL', queues = 4 }] of Object.entries(layout.topics ?? {})) {
      if (topics.has(name)) continue;
      const empty = Array.from({ length: queues }, () => []);
      topics.set(name, { type, queues: empty, delayed: [], cursors: new Map(), polls: new Set(), stored: 0 });
    }
    for (const [name, { ordered = false, retries = 16 }] of Object.entries(layout.groups ?? {})) {
      groups.set(name, { ordered, retries });
    }
  };

  const append = (topic: Topic, message: NewMessage): void => {
    const { messageGroup, queue: chosen } = message;
    const pick = chosen ?? (messageGroup ? Number.parseInt(digest(messageGroup).slice(0, 8), 16) : topic.stored++);
    const queue = pick % topic.queues.length;
    const messages = topic.queues[queue] as StoredMessage[];
    const keys = message.keys.flatMap((key) => key.split(' '));
    messages.push({ ...message, keys, queue, offset: messages.length, storedAt: clock.now() });
    wake(topic);
  };

  const take = (
    { group, count, invisibleMs }: Poll,
    topic: Topic,
    matches: (message: StoredMessage) => boolean,
  ): Lease[] => {
    const { ordered, retries } = groupNamed(group);
    const now = clock.now();
    while ((topic.delayed[0]?.deliverAt ?? Infinity) <= now) append(topic, topic.delayed.shift() as NewMessage);
    const deadLetter = (message: StoredMessage): void => {
      const name = deadLetterTopic(group);
      create({ topics: { [name]: { queues: 1 } } });
      append(topicNamed(name), { ...message, topic: name });
    };
    const cursors = cursorsOf(group, topic);
    const first = turn++ % cursors.length;
    const taken: Lease[] = [];
    for (const cursor of [...cursors.slice(first), ...cursors.slice(0, first)]) {
      const rules = { now, invisibleMs, ordered, matches, deadLetter, deliveries: retries + 1 };
      taken.push(...cursor.take({ ...rules, count: count - taken.length }));
    }
    return taken;
  };

  return {
    create,
    topic: topicNamed,
    group: groupNamed,
    checkTransactional: (message) => checkMessage(message, topicNamed(message.topic).type, true, clock.now()),
    publish(message, { transactional } = { transactional: false }) {
      const topic = topicNamed(message.topic);
      checkMessage(message, topic.type, transactional, clock.now());
      const { deliverAt = 0 } = message;
      if (deliverAt <= clock.now()) return append(topic, message);
      topic.delayed.splice(topic.delayed.findLastIndex((other) => (other.deliverAt ?? 0) <= deliverAt) + 1, 0, message);
      wake(topic);
    },
    async receive(poll) {
      const topic = topicNamed(poll.topic);
      const matches = compileFilter(poll.filter);
      const until = clock.now() + poll.waitMs;
      while (!poll.signal?.aborted) {
        const taken = take(poll, topic, matches);
        const now = clock.now();
        if (taken.length > 0 || now >= until) return taken;
        const dues = cursorsOf(poll.group, topic).map((cursor) => cursor.nextDueAt(now));
        const waiting = new AbortController();
        const stop = (): void => waiting.abort(WAIT_OVER);
        topic.polls.add(waiting);
        poll.signal?.addEventListener('abort', stop);
        await clock.sleep(Math.min(until, topic.delayed[0]?.deliverAt ?? until, ...dues) - now, waiting.signal);
        poll.signal?.removeEventListener('abort', stop);
        topic.polls.delete(waiting);
      }
      return [];
    },
    acknowledge: (group, topic, handle) =>
      withCursor(group, topic, handle, (cursor) => cursor.acknowledge(handle, clock.now())),
    hide: (group, topic, handle, delayMs) =>
      withCursor(group, topic, handle, (cursor) => cursor.hide(handle, clock.now(), delayMs)),
    backlog(group, name) {
      const topic = topics.get(name);
      return topic ? cursorsOf(group, topic).reduce((sum, cursor) => sum + cursor.backlog(), topic.delayed.length) : 0;
    },
  };
}

function wake(topic: Topic): void {
  for (const poll of topic.polls) poll.abort(WAIT_OVER);
  topic.polls.clear();
}

function refuse(...reason: ConstructorParameters<typeof StatusError>): never {
  throw new StatusError(...reason);
}
