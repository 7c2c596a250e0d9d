import { setTimeout as sleep } from 'node:timers/promises';
import type { KeepQueues, KeptQueues, MessageToSend } from '../../core/outgoing-message.ts';
import { BrokerError, hasProblem } from '../broker-error.ts';
import type { Connection } from '../connection.ts';
import { inNamespace } from '../namespace.ts';
import { type OnBroker, QueueUnavailable, type SenderOptions } from '../sending.ts';
import { anyQueues, queueOfGroup, queuesIn, type Target } from './choose-queue.ts';
import type { Cluster } from './cluster.ts';
import { ANSWER } from './codes.ts';
import type { Frame } from './frames.ts';
import type { RouteBroker } from './route.ts';
import { writeMessage } from './write-message.ts';

export interface Stored {
  messageId: string;
  /** Of the master that took it. */
  address: string;
  answer: Frame;
}

export interface TopicWriter {
  /** The addresses of the topic's masters that are up. It throws if there are none. */
  masters(): Promise<string[]>;
  write(message: MessageToSend, options: { half: boolean; onBroker?: OnBroker }): Promise<Stored>;
}

/** The route as it was at one time. */
interface View {
  route: Promise<RouteBroker[]>;
  until: number;
  kept?: Promise<KeptQueues>;
}

const ROUTE_MS = 30_000;
const ROUTE_AFTER_FAILURE_MS = 1_000;
const AVOID_MS = 30_000;
/** More than a relay sends at once, so that a few messages that always fail do not stop their master's other groups. */
const FAILURES_UNTIL_SKIPPED = 50;
/** A broker waits 5 s for its disk or its slave before it says so. */
const SEND_TIMEOUT_MS = 8_000;
/** A delivery time this near is waited for, since it may be due by another machine's clock. */
const CLOCK_SKEW_MS = 2_000;

const NOT_SAFE: Record<number, string> = {
  [ANSWER.notFlushed]: 'did not write it to disk in time',
  [ANSWER.noSlave]: 'has no slave that is up to date',
  [ANSWER.slaveLate]: 'did not copy it to its slave in time',
};

/** By address, and for the whole process, since a sender that failed is usually replaced. */
const failedAt = new Map<string, number>();

export function topicWriter(
  cluster: Cluster,
  { nameServers }: Connection,
  name: string,
  { keepQueues = keepInMemory() }: SenderOptions = {},
): TopicWriter {
  const topic = inNamespace(cluster.namespace, name);
  const failuresInARow = new Map<string, number>();
  let latest: View | undefined;

  function view(): View {
    if (latest && Date.now() < latest.until) return latest;
    const before = latest?.route;
    // Brokers work on while the name servers are down.
    const route = cluster.route(name).catch((error) => {
      if (before && hasProblem(error, 'unreachable')) return before;
      throw error;
    });
    latest = { route, until: Date.now() + ROUTE_MS };
    return latest;
  }

  async function withView<Result>(use: (view: View) => Promise<Result>): Promise<Result> {
    const used = view();
    try {
      return await use(used);
    } catch (error) {
      if (!hasProblem(error, 'refused')) used.until = Math.min(used.until, Date.now() + ROUTE_AFTER_FAILURE_MS);
      throw error;
    }
  }

  async function targetsOf({ messageGroup }: MessageToSend, from: View): Promise<Target[]> {
    const route = await from.route;
    const targets = anyQueues(route);
    if (targets.length === 0) throw new BrokerError('failed', `No master of the topic ${topic} takes writes.`);
    if (messageGroup) {
      from.kept ??= keepQueues(nameServers, topic, queuesIn(route));
      const target = queueOfGroup(topic, messageGroup, await from.kept, route);
      if (targets.length > 1 && (failuresInARow.get(target.address) ?? 0) >= FAILURES_UNTIL_SKIPPED)
        throw new QueueUnavailable(`The master of ${target.broker} keeps failing, so its message groups wait.`);
      return [target];
    }
    const lastFailure = ({ address }: Target): number => Math.max(failedAt.get(address) ?? 0, longAgo);
    const longAgo = Date.now() - AVOID_MS;
    return targets.sort((a, b) => lastFailure(a) - lastFailure(b));
  }

  async function write(from: View, message: MessageToSend, half: boolean, onBroker?: OnBroker): Promise<Stored> {
    const { messageId, requestFor } = writeMessage(message, topic, half);
    await untilDue(topic, message);
    const targets = await targetsOf(message, from);
    let failure: unknown;
    // A half message gets one try: if its answer was lost, a check-back would commit it beside the second.
    for (const { broker, address, queue } of half ? targets.slice(0, 1) : targets) {
      onBroker?.(broker);
      try {
        const options = { topic, accept: Object.keys(NOT_SAFE).map(Number), timeoutMs: SEND_TIMEOUT_MS };
        const answer = await cluster.call(address, requestFor(queue), options);
        if (answer.code === ANSWER.success) {
          failuresInARow.delete(address);
          return { messageId, address, answer };
        }
        throw new BrokerError(
          'failed',
          `The broker at ${address} stored the message ${messageId}, but ${NOT_SAFE[answer.code]} (${answer.code}). ` +
            'It does not count as sent, and may arrive twice.',
        );
      } catch (error) {
        if (hasProblem(error, 'refused')) throw error;
        failedAt.set(address, Date.now());
        failuresInARow.set(address, (failuresInARow.get(address) ?? 0) + 1);
        // One master that lacks the topic does not show that the topic is missing.
        if (!failure || !hasProblem(error, 'no-topic')) failure = error;
      }
    }
    // The other masters' groups may be fine, so this must not pass for an outage of the topic.
    const isLocal = message.messageGroup && hasProblem(failure, 'failed', 'unreachable');
    throw isLocal && anyQueues(await from.route).length > 1
      ? new QueueUnavailable((failure as Error).message)
      : failure;
  }

  return {
    masters: () =>
      withView(async ({ route }) => {
        const masters = (await route).flatMap(({ master }) => master ?? []);
        if (masters.length > 0) return masters;
        throw new BrokerError('unreachable', `Every master of the topic ${topic} is down.`);
      }),
    write: (message, { half, onBroker }) => withView((from) => write(from, message, half, onBroker)),
  };
}

function keepInMemory(): KeepQueues {
  let kept: KeptQueues | undefined;
  return async (_nameServers, _topic, brokers) => {
    kept ??= { brokers, howToReset: 'start the sender again.' };
    return kept;
  };
}

async function untilDue(topic: string, { deliverAt = 0 }: MessageToSend): Promise<void> {
  if (deliverAt - Date.now() > CLOCK_SKEW_MS) {
    throw new BrokerError(
      'refused',
      `This message for the topic ${topic} is not due yet, and over the classic protocol it would arrive at once. ` +
        'Publish it with tx.publish or splashdown/producer, whose outbox holds it until its deliverAt.',
    );
  }
  while (Date.now() < deliverAt) await sleep(deliverAt - Date.now());
}
