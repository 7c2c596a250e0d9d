import { createRequire } from 'node:module';
import { __Client } from '@aws-sdk/client-sqs';
import { CREDENTIALS, REGION } from './account.ts';
import { isOwnHandler, type RequestHandler } from './request-handler.ts';

export interface Destination {
  endpoint: string;
  requestHandler: RequestHandler;
}

type Config = Record<string, unknown>;

interface SdkClient {
  config: Config;
  send(...parameters: unknown[]): unknown;
}

/** Where the calling code's requests go. Without an answer, a client does as it was told. */
type Choose = () => Destination | undefined;

const diverted = new WeakSet<object>();

/**
 * Diverts every SDK client of the versions that are loaded by now, whenever and however it was made. Variables alone
 * could not: a client remembers what it first read from them, and its own options and a queue's URL come before them.
 */
export function divertClients(choose: Choose): void {
  for (const prototype of clientPrototypes()) {
    if (diverted.has(prototype)) continue;
    diverted.add(prototype);
    const { send } = prototype;
    prototype.send = function (...parameters) {
      if (!diverted.has(this.config) && choose() && !isOwnHandler(this.config.requestHandler)) {
        divert(this.config, choose);
      }
      return send.apply(this, parameters);
    };
  }
}

/** Each client package exports the base class of its version of the SDK. */
function clientPrototypes(): SdkClient[] {
  const { cache } = createRequire(import.meta.url);
  const packages = Object.keys(cache).filter((file) => /@aws-sdk[\\/]client-/.test(file));
  return [__Client, ...packages.map((file) => cache[file]?.exports?.__Client)].flatMap((base) => base?.prototype ?? []);
}

/** What a client reads from its config for each request. */
const OVERRIDES: Record<string, (to: Destination) => unknown> = {
  requestHandler: ({ requestHandler }) => requestHandler,
  endpoint: ({ endpoint }) => {
    const { protocol, hostname, port } = new URL(endpoint);
    return async () => ({ protocol, hostname, port: Number(port), path: '/' });
  },
  isCustomEndpoint: () => true,
  disableHostPrefix: () => true,
  // Finding the real ones can itself call AWS, or run a program.
  credentials: () => async () => ({ ...CREDENTIALS }),
  region: () => async () => REGION,
  // The SDK refuses these together with an endpoint.
  useFipsEndpoint: () => async () => false,
  useDualstackEndpoint: () => async () => false,
  useAccelerateEndpoint: () => false,
};

/** In place, because the client's middleware holds this object. Outside a run it reads as before. */
function divert(config: Config, choose: Choose): void {
  diverted.add(config);
  for (const [name, override] of Object.entries(OVERRIDES)) {
    const own = Object.defineProperty(
      {} as Config,
      name,
      Object.getOwnPropertyDescriptor(config, name) ?? { writable: true },
    );
    Object.defineProperty(config, name, {
      enumerable: true,
      configurable: true,
      get() {
        const to = choose();
        return to ? override(to) : own[name];
      },
      set(value) {
        own[name] = value;
      },
    });
  }
}
