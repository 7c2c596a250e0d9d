import type { Clock } from '../../lib/core/clock.ts';
import type { OpenSender } from '../../lib/lambda/relay/relay-senders.ts';
import { layoutFor } from '../../lib/local/broker/layout.ts';
import { createMessageStore } from '../../lib/local/broker/message-store.ts';
import type { OpenReceiver } from '../../lib/rocketmq/delivery.ts';
import type { Topology } from '../../lib/topology/topology.ts';
import type { Process } from './chaos.ts';

export type Broker = ReturnType<typeof createBroker>;

/** The embedded broker's store without its gRPC front, since sockets cannot be scheduled. */
export function createBroker(topology: Topology, clock: Clock, onPublish: () => void) {
  const store = createMessageStore(clock);
  store.create(layoutFor(topology));
  /** By message ID, on the broker's own clock. */
  const storedAt = new Map<string, number>();
  let behind = 0;

  function publish({ topic, tag = '', key = [], properties = {}, messageGroup, body }) {
    const messageId = `M${storedAt.size}`;
    storedAt.set(messageId, clock.now() - behind);
    store.publish({ topic, tag, keys: [key].flat(), properties, messageGroup, body, messageId, bornAt: clock.now() });
    onPublish();
    return { messageId };
  }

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

  const sendersFor =
    ({ call }: Process): OpenSender =>
    async (_, topic) => ({
      send: (message) => call('send', () => publish({ ...message, topic })),
      close: async () => {},
    });

  const backlog = (groups: Topology['groups']) =>
    groups.reduce((sum, { group, subscriptions }) => sum + store.backlog(group, subscriptions[0].topic), 0);
  function stepClockBack(milliseconds: number) {
    behind += milliseconds;
  }
  return { publish, receiversFor, sendersFor, backlog, stepClockBack };
}
