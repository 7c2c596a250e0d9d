import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import { encodeMessage } from '../../lib/core/encode-message.ts';
import type { EncodedMessage, OutgoingMessage } from '../../lib/core/outgoing-message.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import type { OpenSender } from '../../lib/lambda/relay/relay-senders.ts';
import { BROKER_RECORDS } from '../../lib/store/outbox/broker-records.ts';
import { KEPT_QUEUES } from '../../lib/store/outbox/kept-queues.ts';
import { createOutbox } from '../../lib/store/outbox/outbox.ts';
import { OUTBOX_ITEMS, type OutboxRow } from '../../lib/store/outbox/outbox-row.ts';
import type { StateTable } from '../../lib/store/state-table.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

export const textOf = ({ body }: Pick<EncodedMessage, 'body'>) => Buffer.from(body).toString();

/** A broker whose hooks can fail or hold a connection or a send. */
export function scriptedBroker() {
  const broker = {
    held: [] as string[],
    onOpen: (_topic: string): unknown => undefined,
    onSend: (_body: string, _topic: string): unknown => undefined,
    /** Which of the cluster's brokers a message goes to. */
    brokerFor: (_body: string): string | undefined => undefined,
    open: (async (_, topic) => {
      await broker.onOpen(topic);
      return {
        async send(message, onBroker) {
          const name = broker.brokerFor(textOf(message));
          if (name) onBroker?.(name);
          await broker.onSend(textOf(message), topic);
          return { messageId: `M${broker.held.push(textOf(message))}` };
        },
        async close() {},
      };
    }) as OpenSender,
  };
  return broker;
}

/** Rows, lane entries, outcomes and cleanups. */
export async function outboxItems({ client, name }: StateTable) {
  const { Items = [] } = await client.send(new ScanCommand({ TableName: name }));
  return Items.map((item) => unmarshall(item)).filter(
    ({ pk }) => pk.startsWith(OUTBOX_ITEMS) && ![BROKER_RECORDS, KEPT_QUEUES].some((kind) => pk.startsWith(kind)),
  );
}

export function streamEvent(rows: Pick<OutboxRow, 'pk' | 'sk'>[]) {
  const recordOf = ({ pk, sk }) => ({
    eventName: 'INSERT' as const,
    dynamodb: { Keys: { pk: { S: pk }, sk: { S: sk } } },
  });
  return { Records: rows.map(recordOf) };
}

/** The pipeline with a scripted broker, and relays that the test invokes itself. */
export async function startOutbox(consumers = [points()]) {
  const broker = scriptedBroker();
  const harness = await startHarness(consumers, { publishTo: broker.open });
  const { stores, topology, clock } = harness;
  return {
    ...harness,
    broker,
    items: () => outboxItems(stores.table),
    /** A new instance each time. */
    relay: (rows?: OutboxRow[]) =>
      createRelayHandler(topology, harness.platformFor('relay'), broker.open)(rows ? streamEvent(rows) : {}),
    /** One transaction, by a publisher whose clock is `skew` ahead. */
    async commit(messages: Partial<OutgoingMessage>[], skew = 0) {
      const now = () => clock.now() + skew;
      const encoded = messages.map((message) => encodeMessage({ topic: 'EVENTS', body: '?', ...message }, now()));
      const { row, writes } = await createOutbox({ ...stores, clock: { ...clock, now } }).prepare(encoded, {
        source: 'a test',
      });
      await stores.table.write(writes);
      return row;
    },
  };
}
