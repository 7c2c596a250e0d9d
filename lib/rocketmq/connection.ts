import type { Platform } from '../aws/platform.ts';
import { InputError } from '../core/errors.ts';
import type { BrokerSettings } from '../topology/settings.ts';

export interface BrokerSecrets {
  credentials?: { accessKey: string; accessSecret: string };
  /** A private CA's certificate, as PEM. */
  ca?: string;
}

/** How to reach one RocketMQ cluster. It holds no socket. */
export interface Connection {
  /** HOST:PORT of its gRPC proxies, nearest first. Without any, messages travel over the classic protocol. */
  endpoints: string[];
  /** HOST:PORT of its name servers, if the settings give them. */
  nameServers: string[];
  tls: boolean;
  namespace: string;
  /** `fresh` skips any cache, since refused credentials may mean that a secret was rotated. */
  secrets(options: { fresh: boolean }): Promise<BrokerSecrets>;
}

export function connectionTo(broker: BrokerSettings, readSecret: Platform['readSecret']): Connection {
  const { endpoints = [], nameServers = [], tls, namespace, credentialsSecret, caSecret } = broker;
  return {
    endpoints,
    nameServers,
    tls,
    namespace,
    secrets: async (options) => ({
      credentials: credentialsSecret
        ? credentialsIn(credentialsSecret, await readSecret(credentialsSecret, options))
        : undefined,
      ca: caSecret ? certificateIn(caSecret, await readSecret(caSecret, options)) : undefined,
    }),
  };
}

/** To a broker without TLS or credentials, such as a local one. */
export function plainConnection(...endpoints: string[]): Connection {
  return { endpoints, nameServers: [], tls: false, namespace: '', secrets: async () => ({}) };
}

/** The same, over the classic protocol. */
export function plainClassicConnection(...nameServers: string[]): Connection {
  return { ...plainConnection(), nameServers };
}

/** Whether messages travel over the classic protocol, and not over gRPC. */
export function isClassic({ endpoints }: { endpoints?: string[] }): boolean {
  return !endpoints?.length;
}

function credentialsIn(secret: string, text: string): BrokerSecrets['credentials'] {
  try {
    const { accessKey, secretKey } = JSON.parse(text.trim());
    if (typeof accessKey === 'string' && typeof secretKey === 'string') return { accessKey, accessSecret: secretKey };
  } catch {
    // Not passed on: a parser's error quotes the text, which is secret.
  }
  throw new InputError(
    `The secret ${secret} holds no credentials. Store { "accessKey": "…", "secretKey": "…" } in it.`,
  );
}

function certificateIn(secret: string, text: string): string {
  if (text.includes('-----BEGIN CERTIFICATE-----')) return text.trim();
  throw new InputError(`The secret ${secret} holds no certificate. Store the CA's certificate in it, as PEM.`);
}
