import {
  type CallOptions,
  type ChannelOptions,
  type ClientDuplexStream,
  credentials,
  type Metadata,
  type ServiceError,
} from '@grpc/grpc-js';
import type { BaseClient } from 'rocketmq-client-nodejs';
import { type CallPlace, checkStatus, explainTransport } from './explain.ts';
import { type Definition, type GrpcService, grpcService, type Service } from './protocol.ts';

type Stub = GrpcService.MessagingServiceClient;
type Answer = { getStatus(): Definition.Status | undefined };

const CALL_TIMEOUT_MS = 5_000;

const CHANNEL_OPTIONS: ChannelOptions = {
  // The default of 4 MiB leaves no room for a full body's properties.
  'grpc.max_receive_message_length': -1,
  // A new link must not inherit the back-off of one that failed.
  'grpc.use_local_subchannel_pool': 1,
  'grpc.max_reconnect_backoff_ms': 2_000,
  'grpc.enable_http_proxy': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
};

/** One client's channel to one proxy. */
export interface Link {
  place: CallPlace;
  /** Makes one call, and throws a `BrokerError` unless the broker reports success. */
  call<Response extends Answer>(
    start: (
      stub: Stub,
      metadata: Metadata,
      options: CallOptions,
      done: (error: ServiceError | null, response: Response) => void,
    ) => void,
    timeoutMs?: number,
  ): Promise<Response>;
  /** For calls that stream. */
  stub: Stub;
  metadata(): Metadata;
  /** Registers the client with the proxy, unless it is registered, and gives the proxy's settings for it. */
  register(): Promise<Definition.Settings>;
  /** Drops the registration, so that the next one starts afresh. */
  forget(): void;
  close(): void;
}

export interface LinkOptions {
  place: CallPlace;
  ca?: string;
  /** Signs the calls and words the settings. */
  client: BaseClient;
  /** Takes what the proxy sends unasked. */
  onCommand?: (command: Service.TelemetryCommand, link: Link) => void;
}

export function openLink({ place, ca, client, onCommand }: LinkOptions): Link {
  const security = place.tls ? credentials.createSsl(ca ? Buffer.from(ca) : null) : credentials.createInsecure();
  const stub = new grpcService.MessagingServiceClient(place.address, security, CHANNEL_OPTIONS);
  let telemetry: ClientDuplexStream<Service.TelemetryCommand, Service.TelemetryCommand> | undefined;
  let registered: Promise<Definition.Settings> | undefined;

  const forget = (): void => {
    telemetry?.cancel();
    telemetry = undefined;
    registered = undefined;
  };

  const register = (): Promise<Definition.Settings> =>
    new Promise((resolve, reject) => {
      const stream = stub.telemetry(link.metadata());
      telemetry = stream;
      const fail = (error: unknown): void => {
        clearTimeout(timer);
        reject(error);
        if (telemetry === stream) forget();
      };
      const lose = (error: Error): void => fail(explainTransport(error, place));
      const timer = setTimeout(() => lose(new Error('it did not answer in time')), CALL_TIMEOUT_MS);
      stream.on('error', lose).on('end', () => setImmediate(lose, new Error('it ended the session')));
      stream.on('data', (command: Service.TelemetryCommand) => {
        try {
          if (command.hasStatus()) checkStatus(command.getStatus(), place);
        } catch (error) {
          return fail(error);
        }
        const settings = command.getSettings();
        if (!settings) return onCommand?.(command, link);
        clearTimeout(timer);
        resolve(settings);
      });
      stream.write(client.settingsCommand());
    });

  const link: Link = {
    place,
    stub,
    forget,
    metadata: () => client.getRequestMetadata(),
    register: () => (registered ??= register()),
    async call(start, timeoutMs = CALL_TIMEOUT_MS) {
      const response = await new Promise<Parameters<Parameters<typeof start>[3]>[1]>((resolve, reject) =>
        start(stub, link.metadata(), { deadline: Date.now() + timeoutMs }, (error, answer) =>
          error ? reject(explainTransport(error, place)) : resolve(answer),
        ),
      );
      checkStatus(response.getStatus(), place);
      return response;
    },
    close() {
      forget();
      stub.close();
    },
  };
  return link;
}
