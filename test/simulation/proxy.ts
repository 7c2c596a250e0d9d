import type { Clock } from '../../lib/core/clock.ts';
import { layoutFor } from '../../lib/local/broker/layout.ts';
import { createMessageStore } from '../../lib/local/broker/message-store.ts';
import type { OpenReceiver } from '../../lib/rocketmq/delivery.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import type { Process } from './chaos.ts';

/** The embedded broker's store without its gRPC front, since sockets cannot be scheduled. */
export function createProxy(topology: Topology, clock: Clock) {
  const store = createMessageStore(clock);
  store.create(layoutFor(topology));
  const storedAt = new Map<string, number>();

  const receiversFor =
    ({ call }: Process): OpenReceiver =>
    async ({ site, group, topic, filter }) => {
      store.topic(topic);
      return {
        endpoint: 'simulated',
        brokers: ['a'],
        async receive(request) {
          const leases = await call('receive', () => store.receive({ ...request, group, topic, filter }));
          return leases.map(({ message: { queue, offset, ...message }, attempt, handle }) => ({
            message: {
              ...message,
              site,
              storedAt: storedAt.get(message.messageId),
              place: { broker: 'a', queue, offset },
            },
            attempt,
            handle,
          }));
        },
        acknowledge: (deliveries) =>
          call('acknowledge', () => {
            for (const { handle } of deliveries) store.acknowledge(group, topic, handle);
            return [];
          }),
        release: ({ handle }, delayMs) => call('release', () => void store.hide(group, topic, handle, delayMs)),
        close: async () => {},
      };
    };

  return {
    store(message) {
      storedAt.set(message.messageId, message.storedAt);
      store.publish(message);
    },
    backlog: store.backlog,
    sourcesFor: (self: Process) => ({ openReceiver: receiversFor(self) }),
  };
}
