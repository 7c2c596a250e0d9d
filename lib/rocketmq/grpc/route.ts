import type { MessageQueue, TopicRouteData } from 'rocketmq-client-nodejs';
import { definition } from './protocol.ts';

const { Permission } = definition;
const MASTER = 0;

/**
 * One queue of each master that allows this, in order of the brokers' names. A call names a queue, but that only
 * chooses the broker. A route lists replicas too, with their master's permissions.
 */
export function masterQueues(route: TopicRouteData, need: 'READ' | 'WRITE'): Map<string, MessageQueue> {
  const queues = route.messageQueues
    .filter(
      ({ broker, permission }) =>
        broker.id === MASTER && [Permission[need], Permission.READ_WRITE].includes(permission),
    )
    .sort((a, b) => Number(a.broker.name > b.broker.name) - Number(a.broker.name < b.broker.name));
  return new Map(queues.map((queue) => [queue.broker.name, queue]));
}
