import type { LimitFunction } from 'p-limit';
import { type ExpiredRange, type LagMemory, type Measurement, queueName } from '../../core/broker-lag.ts';
import type { Clock } from '../../core/clock.ts';
import { DAY_MS, SECOND_MS } from '../../core/duration.ts';
import { reportError } from '../../core/error-report.ts';
import { hasProblem, mqadmin } from '../../rocketmq/broker-error.ts';
import type { RouteBroker } from '../../rocketmq/classic/route.ts';
import { DEAD_LETTER_READER } from '../../rocketmq/dead-letters.ts';
import { positionIn } from '../../rocketmq/positions.ts';
import type { MasterReader } from '../../rocketmq/queue-reader.ts';
import type { Pump } from './pump-plan.ts';
import type { Sources } from './sources.ts';

/** As long as a stock broker keeps a message. */
const MISSED_FOR_MS = 3 * DAY_MS;
const PROBLEMS_KEPT = 5;
const OTHERS_KEPT = 10;

/** What the groups of one round of measuring share. */
export interface Round {
  sources: Pick<Sources, 'readerFor' | 'startTime'>;
  clock: Clock;
  /** Bounds how many queues are read at once. */
  limit: LimitFunction;
  /** By address. A master that does not answer would otherwise cost a timeout for each of its queues. */
  unreachable: Map<string, unknown>;
}

export interface Measured {
  measurement: Measurement;
  expired: { pump: Pump; range: ExpiredRange }[];
}

/** Reads where one group stands in every queue of its pumps' topics. It changes nothing, and never rejects. */
export async function measureLag(pumps: Pump[], before: LagMemory | undefined, round: Round): Promise<Measured> {
  const { sources, clock, limit, unreachable } = round;
  const measuredAt = clock.now();
  const remembered = Object.entries(before?.brokers ?? {}).filter(([, at]) => measuredAt - at < MISSED_FOR_MS);
  const memory: LagMemory = {
    firstAt: before?.firstAt ?? measuredAt,
    brokers: Object.fromEntries(remembered),
    firstOffsets: {},
    reportedAge: before?.reportedAge ?? 0,
  };
  const problems = new Set<string>();
  const others = new Set<string>();
  const expired: Measured['expired'] = [];
  let messages = 0;
  let oldestAt = measuredAt;

  /** Gives how many messages wait in it. */
  async function measureQueue(pump: Pump, broker: string, master: MasterReader, queue: number): Promise<number> {
    const name = queueName(pump.source, broker, queue);
    const watched = withinBounds(master, before?.firstOffsets[name] ?? 0);
    let isNew = false;
    const startTime = (): Promise<number> => {
      isNew = true;
      return sources.startTime(pump.source);
    };
    const { offset, expired: count } = await positionIn(watched, queue, startTime, measuredAt);
    const { min, max, storedAt } = await watched.peek(queue, offset);
    if (count > 0) expired.push({ pump, range: { queue: name, from: offset - count, to: offset } });
    if (min > 0 && (isNew || count > 0)) memory.firstOffsets[name] = min;
    const waiting = max - Math.max(offset, min);
    if (waiting <= 0) return 0;
    messages += waiting;
    if (storedAt === undefined) problems.add(`${broker} did not give the oldest message of ${pump.source.topic}.`);
    // What was sent before the group existed has not been waiting for it.
    else oldestAt = Math.min(oldestAt, isNew ? Math.max(storedAt, memory.firstAt) : storedAt);
    return waiting;
  }

  /** Gives whether it is known that nothing waits there. */
  async function measureBroker(pump: Pump, { name, master: address, readQueues }: RouteBroker): Promise<boolean> {
    const { source } = pump;
    if (!address || readQueues === 0) {
      const forbidden = `${source.topic} may not be read on ${name}. Allow it: ${mqadmin.allowReading(source.topic)}`;
      problems.add(address ? forbidden : `The master of ${name} at ${source.site} is down.`);
      return false;
    }
    // On 5.x, a pull under the group's own name would use up a reset of its offset before the pump has seen it.
    const { peek } = sources.readerFor({ ...source, group: DEAD_LETTER_READER.group }).at(name, address);
    const master = { ...sources.readerFor(source).at(name, address), peek };
    const waitingIn = async (queue: number): Promise<number | undefined> => {
      try {
        if (unreachable.has(address)) throw unreachable.get(address);
        return await measureQueue(pump, name, master, queue);
      } catch (error) {
        if (hasProblem(error, 'unreachable', 'tls')) unreachable.set(address, error);
        problems.add(reportError(error).message);
        return undefined;
      }
    };
    const waiting = await Promise.all(Array.from({ length: readQueues }, (_, queue) => limit(waitingIn, queue)));
    if (pump.protocol === 'classic' && pump.reads === 'topic' && !unreachable.has(address)) {
      // The pump reports it if this cannot be asked.
      for (const member of await master.members(source.group).catch(() => [])) others.add(member);
    }
    return waiting.every((count) => count === 0);
  }

  async function measureTopic(pump: Pump): Promise<void> {
    const { site, topic } = pump.source;
    const route = await sources.readerFor(pump.source).route();
    const inUse = route.filter(({ readQueues, writeQueues }) => readQueues + writeQueues > 0);
    const empty = await Promise.all(inUse.map((broker) => measureBroker(pump, broker)));
    if (pump.reads !== 'topic') return;
    if (inUse.length === 0) problems.add(`No broker at ${site} lets ${topic} be read.`);
    const prefix = `${site} ${topic} `;
    for (const [at, { name, writeQueues }] of inUse.entries()) {
      // This is how a broker is retired, so it will not be missed.
      if (writeQueues === 0 && empty[at]) delete memory.brokers[prefix + name];
      else memory.brokers[prefix + name] = measuredAt;
    }
    for (const key of Object.keys(memory.brokers).filter((each) => each.startsWith(prefix))) {
      const name = key.slice(prefix.length);
      if (!inUse.some((broker) => broker.name === name))
        problems.add(`${name} at ${site} has left the route of ${topic}. It is down, or was removed while in use.`);
    }
  }

  await Promise.all(
    pumps.map((pump) =>
      measureTopic(pump).catch((error) => {
        // `%RETRY%` exists only once it is needed.
        if (pump.reads === 'topic' || !hasProblem(error, 'no-topic')) problems.add(reportError(error).message);
      }),
    ),
  );
  const age = Math.floor((measuredAt - oldestAt) / SECOND_MS);
  const measurement = {
    measuredAt,
    messages,
    age,
    problems: [...problems].sort().slice(0, PROBLEMS_KEPT),
    others: [...others].slice(0, OTHERS_KEPT),
    memory,
  };
  return { measurement, expired };
}

/**
 * For one queue. It peeks at no offset below the first that the queue is known to have, since a 4.x broker writes an
 * event and a warning for each such pull. Nor does it repeat the peek before.
 */
function withinBounds(master: MasterReader, firstOffset: number): MasterReader {
  let last: { offset: number; found: Awaited<ReturnType<MasterReader['peek']>> } | undefined;
  return {
    ...master,
    async peek(queue, wanted) {
      const offset = Math.max(wanted, last?.found.min ?? firstOffset);
      if (last?.offset !== offset) last = { offset, found: await master.peek(queue, offset) };
      return last.found;
    },
  };
}
