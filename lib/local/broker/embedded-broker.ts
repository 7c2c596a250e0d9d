import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { type Clock, systemClock } from '../../core/clock.ts';
import { InputError } from '../../core/errors.ts';
import { grpcService } from '../../rocketmq/grpc/protocol.ts';
import type { BrokerLayout } from './layout.ts';
import { createMessageStore, type MessageStore } from './message-store.ts';
import { type BrokerProxy, createProxy, type ProxyOptions } from './proxy.ts';

export interface EmbeddedBrokerOptions extends BrokerLayout, ProxyOptions {
  clock?: Clock;
  /** A free one unless given. */
  port?: number;
  /** The store of another embedded broker, to restart it or to serve it at a second endpoint. */
  store?: MessageStore;
}

export interface EmbeddedBroker extends Pick<MessageStore, 'create' | 'backlog'>, Pick<BrokerProxy, 'forgetClients'> {
  /** HOST:PORT, on loopback. */
  endpoint: string;
  store: MessageStore;
  /** Drops every connection at once, as a crash would. */
  stop(): Promise<void>;
}

/** A stand-in for RocketMQ that needs Node alone. It keeps all messages in memory, and has no TLS or ACL. */
export async function startEmbeddedBroker(options: EmbeddedBrokerOptions = {}): Promise<EmbeddedBroker> {
  const { clock = systemClock, port = 0, store = createMessageStore(clock) } = options;
  store.create(options);
  const proxy = createProxy(store, clock, options);
  const server = new Server({ 'grpc.max_receive_message_length': 16 * 1024 * 1024 });
  server.addService(grpcService.MessagingServiceService, proxy.calls);
  const bound = await promisify(server.bindAsync.bind(server))(
    `127.0.0.1:${port}`,
    ServerCredentials.createInsecure(),
  ).catch((cause) => {
    throw new InputError(`The embedded broker cannot listen on 127.0.0.1:${port}. Stop what uses that port.`, {
      cause,
    });
  });
  return {
    endpoint: `127.0.0.1:${bound}`,
    store,
    create: store.create,
    backlog: store.backlog,
    forgetClients: proxy.forgetClients,
    async stop() {
      proxy.stop();
      server.forceShutdown();
    },
  };
}
