import { connect, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { BrokerError } from '../broker-error.ts';
import type { BrokerSecrets } from '../connection.ts';
import { explainSocket, type Server } from './explain.ts';
import { type Frame, type Request, readFrames, writeFrame } from './frames.ts';

/** One TCP connection, which carries many requests at once. Once it fails, all of them do, with a `BrokerError`. */
export interface Channel {
  /** Gives the answer, whatever its code. */
  ask(request: Request, credentials: BrokerSecrets['credentials'], timeoutMs: number): Promise<Frame>;
  /** For a request that has no answer. Resolves once it has left this process. */
  tell(request: Request, credentials: BrokerSecrets['credentials']): Promise<void>;
  isOpen(): boolean;
  close(): void;
}

export interface ChannelOptions {
  tls: boolean;
  ca?: string;
  /** Its answers are large and wait behind each other, so a request is late only once nothing arrives any more. */
  bulk: boolean;
  /** Takes what the broker sends unasked. */
  onRequest(frame: Frame): void;
}

const CONNECT_TIMEOUT_MS = 3_000;
const FORGIVE_EVERY_MS = 100;
/** For a request that the broker has dropped, while it answers the others. */
const LONGEST_WAIT_MS = 90_000;

export function openChannel(server: Server, { tls, ca, bulk, onRequest }: ChannelOptions): Channel {
  const colon = server.address.lastIndexOf(':');
  const host = server.address.slice(0, colon).replace(/^\[|\]$/g, '');
  const port = Number(server.address.slice(colon + 1));
  const socket: Socket = tls ? connectTls({ host, port, ca }) : connect({ host, port });
  const waiting = new Map<
    number,
    { resolve(frame: Frame): void; reject(error: unknown): void; timer: NodeJS.Timeout; askedAt: number }
  >();
  let lastId = 0;
  let forgivenAt = 0;
  let handshaking = false;
  let failure: BrokerError | undefined;

  function fail(error: Error): void {
    failure ??= explainSocket(error, server, handshaking);
    clearTimeout(connecting);
    socket.destroy();
    for (const { reject, timer } of waiting.values()) {
      clearTimeout(timer);
      reject(failure);
    }
    waiting.clear();
  }
  // A connection that has gone silent looks open for minutes, so one late answer ends it.
  const failAfter = (ms: number): NodeJS.Timeout => setTimeout(() => fail(new Error('it did not answer in time')), ms);
  const connecting = failAfter(CONNECT_TIMEOUT_MS);

  function forgiveWaiting(): void {
    const now = Date.now();
    if (now - forgivenAt < FORGIVE_EVERY_MS) return;
    forgivenAt = now;
    for (const { timer, askedAt } of waiting.values()) if (now - askedAt < LONGEST_WAIT_MS) timer.refresh();
  }

  const read = readFrames((frame) => {
    if (!frame.isAnswer) return onRequest(frame);
    const call = waiting.get(frame.id);
    waiting.delete(frame.id);
    clearTimeout(call?.timer);
    call?.resolve(frame);
  });
  socket
    .setNoDelay(true)
    .once('connect', () => {
      handshaking = tls;
    })
    .once(tls ? 'secureConnect' : 'connect', () => {
      handshaking = false;
      clearTimeout(connecting);
    })
    .on('data', (chunk) => {
      if (bulk) forgiveWaiting();
      try {
        read(chunk);
      } catch (error) {
        fail(error as Error);
      }
    })
    .on('error', fail)
    .on('close', () => fail(new Error('it closed the connection')));

  return {
    isOpen: () => !failure,
    close: () => fail(new Error('the connection was closed')),
    ask: (request, credentials, timeoutMs) =>
      new Promise((resolve, reject) => {
        if (failure) return reject(failure);
        const id = ++lastId;
        socket.write(writeFrame(request, { id, credentials }));
        waiting.set(id, { resolve, reject, timer: failAfter(timeoutMs), askedAt: Date.now() });
      }),
    tell: (request, credentials) =>
      new Promise((resolve, reject) => {
        const frame = writeFrame(request, { id: ++lastId, credentials, oneWay: true });
        socket.write(frame, (error) => (error ? reject(failure ?? explainSocket(error, server)) : resolve()));
      }),
  };
}
