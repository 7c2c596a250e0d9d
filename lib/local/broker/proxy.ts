import type {
  handleUnaryCall,
  Metadata,
  ServerDuplexStream,
  ServerWritableStream,
  UntypedServiceImplementation,
} from '@grpc/grpc-js';
import type { Clock } from '../../core/clock.ts';
import { InputError } from '../../core/errors.ts';
import { type Definition, definition, type Service, service } from '../../rocketmq/grpc/protocol.ts';
import { inNamespace } from '../../rocketmq/namespace.ts';
import { createHalfMessages } from './half-messages.ts';
import type { MessageStore } from './message-store.ts';
import { StatusError } from './status-error.ts';
import { answerSettings, fromWire, milliseconds, routeOf, statusOf, toWire } from './wire-format.ts';

const { Code, FilterType, MessageType, TransactionResolution } = definition;
const MAX_BATCH = 32;

type Telemetry = ServerDuplexStream<Service.TelemetryCommand, Service.TelemetryCommand>;

export interface ProxyOptions {
  /** Between checks of an open transaction: 30 s unless given. */
  transactionCheckMs?: number;
  /** HOST:PORT to name in routes, as a proxy that knows only its inner address does. */
  advertise?: string;
  /** Reads each request's namespace, as a hosted service does. An open-source proxy ignores it. */
  readsNamespaces?: boolean;
}

export interface BrokerProxy {
  calls: UntypedServiceImplementation;
  /** As the real proxy does with a client that has been silent for two minutes. */
  forgetClients(): void;
  stop(): void;
}

/** RocketMQ's gRPC calls, on a message store. */
export function createProxy(store: MessageStore, clock: Clock, options: ProxyOptions): BrokerProxy {
  const clients = new Map<string, { stream: Telemetry; publishes: string[] }>();
  const polls = new Set<AbortController>();
  const nameOf = (resource: Definition.Resource | undefined, namespace = resource?.getResourceNamespace()): string =>
    inNamespace((options.readsNamespaces && namespace) || '', resource?.getName() ?? '');
  const halves = createHalfMessages(store, clock, {
    intervalMs: options.transactionCheckMs ?? 30_000,
    ask(message, transactionId) {
      const check = new service.RecoverOrphanedTransactionCommand()
        .setMessage(toWire(message))
        .setTransactionId(transactionId);
      const producer = [...clients.values()].find(({ publishes }) => publishes.includes(message.topic));
      producer?.stream.write(new service.TelemetryCommand().setRecoverOrphanedTransactionCommand(check));
    },
  });

  const telemetry = (stream: Telemetry): void => {
    const id = clientId(stream.metadata);
    const leave = (): void => void (clients.get(id)?.stream === stream && clients.delete(id));
    stream.on('cancelled', leave).on('end', () => {
      leave();
      stream.end();
    });
    stream.on('data', (command: Service.TelemetryCommand) => {
      const settings = command.getSettings();
      if (!settings) return;
      const reply = new service.TelemetryCommand();
      const status = outcomeOf(() => {
        // A consumer's settings carry no namespace, but its calls do.
        const namespace = stream.metadata.get('x-mq-namespace').join();
        const group = settings.getSubscription()?.getGroup();
        const topics = settings.getPublishing()?.getTopicsList() ?? [];
        reply.setSettings(answerSettings(settings, group && store.group(nameOf(group, namespace))));
        clients.set(id, { stream, publishes: topics.map((topic) => nameOf(topic)) });
      });
      stream.write(reply.setStatus(status));
    });
  };

  const receiveMessage = async (
    stream: ServerWritableStream<Service.ReceiveMessageRequest, Service.ReceiveMessageResponse>,
  ): Promise<void> => {
    const { request } = stream;
    const cancelled = new AbortController();
    stream.on('cancelled', () => cancelled.abort());
    polls.add(cancelled);
    const filter = request.getFilterExpression();
    try {
      if (!clients.has(clientId(stream.metadata))) throw new StatusError('internal', 'the client has no settings');
      const leases = await store.receive({
        group: nameOf(request.getGroup()),
        topic: nameOf(request.getMessageQueue()?.getTopic()),
        filter: {
          type: filter?.getType() === FilterType.SQL ? 'sql' : 'tag',
          expression: filter?.getExpression() ?? '*',
        },
        count: Math.min(request.getBatchSize(), MAX_BATCH),
        invisibleMs: milliseconds(request.getInvisibleDuration()),
        waitMs: milliseconds(request.getLongPollingTimeout()),
        signal: cancelled.signal,
      });
      const status = statusOf().setCode(leases.length > 0 ? Code.OK : Code.MESSAGE_NOT_FOUND);
      stream.write(new service.ReceiveMessageResponse().setStatus(status));
      for (const lease of leases)
        stream.write(new service.ReceiveMessageResponse().setMessage(toWire(lease.message, lease)));
    } catch (error) {
      const status = statusOf(error);
      if (error instanceof InputError) status.setCode(Code.ILLEGAL_FILTER_EXPRESSION);
      stream.write(new service.ReceiveMessageResponse().setStatus(status));
    }
    polls.delete(cancelled);
    stream.end();
  };

  const calls: UntypedServiceImplementation = {
    telemetry,
    receiveMessage,
    heartbeat: unary(service.HeartbeatResponse, () => {}),
    notifyClientTermination: unary(service.NotifyClientTerminationResponse, () => {}),
    queryRoute: unary(service.QueryRouteResponse, (request: Service.QueryRouteRequest, response) => {
      const endpoints = request.getEndpoints();
      const [host = '', port] = options.advertise?.split(':') ?? [];
      if (port) endpoints?.setAddressesList([new definition.Address().setHost(host).setPort(Number(port))]);
      response.setMessageQueuesList(routeOf(request.getTopic(), store.topic(nameOf(request.getTopic())), endpoints));
    }),
    sendMessage: unary(service.SendMessageResponse, (request: Service.SendMessageRequest, response) => {
      for (const wire of request.getMessagesList()) {
        const message = fromWire(wire, nameOf(wire.getTopic()));
        const entry = response.addEntries().setStatus(statusOf()).setMessageId(message.messageId);
        if (wire.getSystemProperties()?.getMessageType() === MessageType.TRANSACTION)
          entry.setTransactionId(halves.begin(message));
        else store.publish(message);
      }
    }),
    endTransaction: unary(service.EndTransactionResponse, (request: Service.EndTransactionRequest) => {
      if (request.getResolution() === TransactionResolution.TRANSACTION_RESOLUTION_UNSPECIFIED) return;
      halves.end(request.getTransactionId(), request.getResolution() === TransactionResolution.COMMIT);
    }),
    ackMessage: unary(service.AckMessageResponse, (request: Service.AckMessageRequest, response) => {
      for (const entry of request.getEntriesList()) {
        const handle = entry.getReceiptHandle();
        const status = outcomeOf(() =>
          store.acknowledge(nameOf(request.getGroup()), nameOf(request.getTopic()), handle),
        );
        response.addEntries().setMessageId(entry.getMessageId()).setReceiptHandle(handle).setStatus(status);
      }
      const [code = Code.OK, other] = new Set(response.getEntriesList().map((entry) => entry.getStatus()?.getCode()));
      response.setStatus(statusOf().setCode(other ? Code.MULTIPLE_RESULTS : code));
    }),
    changeInvisibleDuration: unary(
      service.ChangeInvisibleDurationResponse,
      (request: Service.ChangeInvisibleDurationRequest, response) => {
        const [group, topic] = [nameOf(request.getGroup()), nameOf(request.getTopic())];
        response.setReceiptHandle(
          store.hide(group, topic, request.getReceiptHandle(), milliseconds(request.getInvisibleDuration())),
        );
      },
    ),
  };
  const stop = (): void => {
    halves.stop();
    for (const poll of polls) poll.abort();
  };
  return { calls, stop, forgetClients: () => clients.clear() };
}

/** `answer` fills in the response, or throws the error that becomes its status. */
function unary<Request, Response extends { hasStatus(): boolean; setStatus(status: Definition.Status): Response }>(
  Answer: new () => Response,
  answer: (request: Request, response: Response) => void,
): handleUnaryCall<Request, Response> {
  return ({ request }, reply) => {
    const response = new Answer();
    const status = outcomeOf(() => answer(request, response));
    reply(null, response.hasStatus() ? response : response.setStatus(status));
  };
}

function outcomeOf(work: () => void): Definition.Status {
  try {
    work();
    return statusOf();
  } catch (error) {
    return statusOf(error);
  }
}

const clientId = (metadata: Metadata): string => String(metadata.get('x-mq-client-id')[0]);
