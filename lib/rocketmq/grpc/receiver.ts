import { FilterExpression, type MessageQueue, SimpleConsumer } from 'rocketmq-client-nodejs';
import { createDuration } from 'rocketmq-client-nodejs/dist/util/index.js';
import type { Filter } from '../../topology/subscription.ts';
import { BrokerError, hasProblem, mqadmin } from '../broker-error.ts';
import type { Connection } from '../connection.ts';
import { DEAD_LETTER_READER } from '../dead-letters.ts';
import type { Delivery, GroupSubscription, ReceiveRequest, Receiver } from '../delivery.ts';
import { type CallPlace, checkStatus, explainTransport } from './explain.ts';
import type { Link } from './link.ts';
import { nameIn, resourceIn } from './naming.ts';
import { type Definition, definition, type Service, service } from './protocol.ts';
import { readMessage } from './read-message.ts';
import { masterQueues } from './route.ts';
import { openSession, type Session } from './session.ts';
import { findStrangers, withoutStrangers } from './strangers.ts';

const { Code, FilterType } = definition;

/** On top of the wait, for large bodies to arrive. */
const TRANSFER_MS = 10_000;
const OVERFLOW_DELAY_MS = 1_000;

function expressionOf(filter: Filter): FilterExpression {
  return new FilterExpression(filter.expression, filter.type === 'sql' ? FilterType.SQL : FilterType.TAG);
}

export function openConsumerSession(
  connection: Connection,
  subscription: GroupSubscription,
): Promise<Session<SimpleConsumer>> {
  const { group, ordered, topic, filter } = subscription;
  return openSession(connection, {
    topic,
    group: { name: group, ordered },
    createClient: (options, naming) => {
      const subscriptions = new Map([[nameIn(naming, topic), expressionOf(filter)]]);
      return new SimpleConsumer({ ...options, consumerGroup: nameIn(naming, group), subscriptions });
    },
  });
}

/** Takes no message until `receive` is called. */
export async function openReceiver(connection: Connection, subscription: GroupSubscription): Promise<Receiver> {
  const { site, group, topic } = subscription;
  const { namespace } = connection;
  const session = await openConsumerSession(connection, subscription);
  let filter = withoutStrangers(subscription.filter, await findStrangers(connection, subscription, session.findTopic));
  const queues = masterQueues(session.route, 'READ');
  const queueOf = (broker: string): MessageQueue => queues.get(broker) as MessageQueue;
  const linkTo = (broker: string): Link => session.linkTo(queueOf(broker));
  const groupName = resourceIn(session.naming, group);
  const topicName = resourceIn(session.naming, topic);

  const hide = async (broker: string, messageId: string, handle: string, delayMs: number): Promise<void> => {
    const request = new service.ChangeInvisibleDurationRequest()
      .setGroup(groupName)
      .setTopic(topicName)
      .setMessageId(messageId)
      .setReceiptHandle(handle)
      .setInvisibleDuration(createDuration(delayMs));
    await linkTo(broker).call((stub, ...rest) => stub.changeInvisibleDuration(request, ...rest));
  };

  const receiveBy = async (
    by: Filter,
    { broker, count, bytes, invisibleMs, waitMs, signal }: ReceiveRequest,
  ): Promise<Delivery[]> => {
    const link = linkTo(broker);
    // Every proxy is asked, because each broker has its own copy of the group's settings.
    refuseUnfitGroup(await link.register(), subscription, link.place);
    const request = new service.ReceiveMessageRequest()
      .setGroup(groupName)
      .setMessageQueue(queueOf(broker).toProtobuf().setTopic(topicName))
      .setFilterExpression(expressionOf(by).toProtobuf())
      .setBatchSize(count)
      .setInvisibleDuration(createDuration(invisibleMs))
      .setLongPollingTimeout(createDuration(waitMs));
    const deliveries: Delivery[] = [];
    const overflow: Definition.SystemProperties[] = [];
    let room = bytes;
    await readStream(link, request, waitMs + TRANSFER_MS, signal, (raw, system) => {
      if (room <= 0) return void overflow.push(system);
      const message = readMessage(raw, { site, namespace, topic, broker });
      room -= message.body.length;
      const handle = system.getReceiptHandle() ?? '';
      deliveries.push({ message, attempt: system.getDeliveryAttempt() ?? 1, handle, via: broker });
    });
    // If this fails, they come back when their invisibility ends.
    await Promise.allSettled(
      overflow.map((system) => hide(broker, system.getMessageId(), system.getReceiptHandle() ?? '', OVERFLOW_DELAY_MS)),
    );
    return deliveries;
  };

  const receive = (request: ReceiveRequest): Promise<Delivery[]> => {
    const by = filter;
    return receiveBy(by, request).catch((error) => {
      if (by === subscription.filter || !hasProblem(error, 'filter')) throw error;
      // A service without SQL92 must not stop a consumer that has asked for none.
      filter = subscription.filter;
      return receiveBy(filter, request);
    });
  };

  const acknowledge = async (deliveries: Delivery[]): Promise<Delivery[]> => {
    const [first] = deliveries;
    if (!first) return [];
    const request = new service.AckMessageRequest().setGroup(groupName).setTopic(topicName);
    for (const { message, handle } of deliveries)
      request.addEntries().setMessageId(message.messageId).setReceiptHandle(handle);
    const response = await linkTo(first.via).call<Service.AckMessageResponse>((stub, ...rest) =>
      stub.ackMessage(request, ...rest),
    );
    if (response.getStatus()?.getCode() === Code.OK) return [];
    const taken = response.getEntriesList().filter((entry) => entry.getStatus()?.getCode() === Code.OK);
    const handles = new Set(taken.map((entry) => entry.getReceiptHandle()));
    return deliveries.filter(({ handle }) => !handles.has(handle));
  };

  try {
    refuseUnfitGroup(session.settings, subscription, session.place);
    if (queues.size === 0)
      throw new BrokerError('failed', `The topic ${topic} at ${session.endpoint} has no readable queue.`);
  } catch (error) {
    await session.close();
    throw error;
  }
  return {
    endpoint: session.endpoint,
    namespace,
    brokers: [...queues.keys()],
    receive,
    acknowledge,
    release: ({ message, handle, via }, delayMs) => hide(via, message.messageId, handle, delayMs),
    close: session.close,
  };
}

function refuseUnfitGroup(
  settings: Definition.Settings,
  { group, ordered }: GroupSubscription,
  place: CallPlace,
): void {
  const { address } = place;
  const fix = mqadmin.createGroup(place.group?.name ?? group, ordered);
  if (ordered && !settings.getSubscription()?.getFifo()) {
    throw new BrokerError(
      'not-orderly',
      `The consumer of ${group} is ordered, but the broker at ${address} does not deliver to that group in ` +
        `order, whatever the topic's type. Make the group orderly: ${fix}`,
    );
  }
  const deliveries = settings.getBackoffPolicy()?.getMaxAttempts() ?? 0;
  if (group === DEAD_LETTER_READER.group && deliveries <= DEAD_LETTER_READER.retries) {
    throw new BrokerError(
      'no-group',
      `The broker at ${address} gives the group ${group} too few retries to read dead letters. Raise them: ${fix}`,
    );
  }
}

/** Hands over each message as it arrives, so that a body which is not kept can be freed at once. */
async function readStream(
  link: Link,
  request: Service.ReceiveMessageRequest,
  timeoutMs: number,
  signal: AbortSignal | undefined,
  take: (message: Definition.Message, system: Definition.SystemProperties) => void,
): Promise<void> {
  if (signal?.aborted) return;
  const stream = link.stub.receiveMessage(request, link.metadata(), { deadline: Date.now() + timeoutMs });
  const cancel = (): void => stream.cancel();
  signal?.addEventListener('abort', cancel);
  let status: Definition.Status | undefined;
  try {
    await new Promise((resolve, reject) => {
      stream.on('data', (response: Service.ReceiveMessageResponse) => {
        status = response.getStatus() ?? status;
        const message = response.getMessage();
        const system = message?.getSystemProperties();
        if (message && system) take(message, system);
      });
      stream.on('error', (error) => reject(explainTransport(error, link.place))).on('end', resolve);
    });
    checkStatus(status, link.place);
  } catch (error) {
    if (signal?.aborted) return;
    // The proxy may have forgotten this client.
    link.forget();
    throw error;
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}
