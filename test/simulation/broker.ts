import type { Clock } from '../../lib/core/clock.ts';
import type { OpenSender } from '../../lib/lambda/relay/relay-senders.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import type { Chaos, Process } from './chaos.ts';
import { createMasters } from './masters.ts';
import { createProxy } from './proxy.ts';

export type Broker = ReturnType<typeof createBroker>;

/** RocketMQ, over the protocol that the stage's settings choose. */
export function createBroker(topology: Topology, clock: Clock, chaos: Chaos, onPublish: () => void) {
  const server = topology.brokers.main.endpoints ? createProxy(topology, clock) : createMasters(topology, clock, chaos);
  let published = 0;
  let behind = 0;

  function publish({ topic, tag = '', key = [], properties = {}, messageGroup, body }) {
    const messageId = `M${published++}`;
    const times = { bornAt: clock.now(), storedAt: clock.now() - behind };
    server.store({ topic, tag, keys: [key].flat(), properties, messageGroup, body, messageId, ...times });
    onPublish();
    return { messageId };
  }

  const sendersFor =
    ({ call }: Process): OpenSender =>
    async (_, topic) => ({
      send: (message) => call('send', () => publish({ ...message, topic })),
      close: async () => {},
    });

  const backlog = (groups: Topology['groups']) =>
    groups
      .flatMap(({ group, subscriptions }) => subscriptions.map(({ topic }) => server.backlog(group, topic)))
      .reduce((sum, count) => sum + count, 0);
  function stepClockBack(milliseconds: number) {
    behind += milliseconds;
  }
  return { publish, sourcesFor: server.sourcesFor, sendersFor, backlog, stepClockBack };
}
