import type { Log } from '../../../aws/log.ts';
import type { Clock } from '../../../core/clock.ts';
import { BrokerError } from '../../../rocketmq/broker-error.ts';
import { commitStarts, withoutOffset } from '../../../rocketmq/commit-starts.ts';
import type { GroupSubscription, Receiver } from '../../../rocketmq/delivery.ts';
import type { QueueReader } from '../../../rocketmq/queue-reader.ts';
import { hasBegun, noteBegun } from '../../../store/start-times.ts';
import type { StateTable } from '../../../store/state-table.ts';
import { remembering } from './remembering.ts';

export interface StartParts {
  source: GroupSubscription;
  reader: QueueReader;
  /** The same topic, in the name of a group that never receives it. */
  onlooker: QueueReader;
  startTime(): Promise<number>;
  table(): Promise<StateTable>;
  clock: Clock;
  log: Log;
}

/**
 * gRPC cannot say where a group starts, and its first receive may put a queue without an offset at its end. So the
 * first receive from each broker waits until all of that broker's queues have one.
 */
export function startBeforeReceiving(receiver: Receiver, parts: StartParts): Receiver {
  const once = remembering<void>();
  const started = (broker: string): Promise<void> => once(broker, () => startAt(broker, parts));
  return { ...receiver, receive: (request) => started(request.broker).then(() => receiver.receive(request)) };
}

/** Where the offsets cannot be seen, the state table tells a group that has them from a new one. */
async function startAt(broker: string, parts: StartParts): Promise<void> {
  const { source, reader, onlooker, startTime, table, clock, log } = parts;
  const place = { group: source.group, site: source.site, topic: source.topic, broker };
  let found: { address: string; queues: number[] };
  try {
    found = await findUnstarted(reader, broker);
  } catch (error) {
    if (!(await table().then((opened) => hasBegun(opened, source, broker).catch(() => false)))) {
      throw waitingFor(error, source, broker);
    }
    return log.warn('The bridge cannot look for new queues, and goes on from its offsets', { ...place, error });
  }

  const { address, queues } = found;
  if (queues.length > 0) {
    const { peek } = onlooker.at(broker, address);
    await commitStarts(queues, { master: reader.at(broker, address), peek, startTime, clock });
  }
  // Not awaited: a group that has its offsets must not depend on DynamoDB.
  table()
    .then((opened) => noteBegun(opened, source, broker))
    .catch((error) => log.warn('It was not recorded that the group has its offsets', { ...place, error }));
}

async function findUnstarted(reader: QueueReader, broker: string): Promise<{ address: string; queues: number[] }> {
  const { master: address, readQueues = 0 } = (await reader.route()).find(({ name }) => name === broker) ?? {};
  if (!address || readQueues === 0) {
    const check = 'If this lasts, check that endpoints and nameServers are of one cluster.';
    throw new BrokerError('unreachable', `The name servers list no readable master of ${broker}. ${check}`);
  }
  return { address, queues: await withoutOffset(reader.at(broker, address), [...Array(readQueues).keys()]) };
}

function waitingFor(cause: unknown, { group, topic }: GroupSubscription, broker: string): BrokerError {
  const waits = `The group ${group} waits until its start in ${topic} on ${broker} is set, so that it skips nothing.`;
  const problem = cause instanceof BrokerError ? cause.problem : 'failed';
  return new BrokerError(problem, `${waits} ${(cause as Error).message}`, { cause });
}
