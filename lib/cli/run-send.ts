import { encodeMessage } from '../core/encode-message.ts';
import { reportError } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import { matchesFilter } from '../local/broker/filter.ts';
import { type BrokerAddresses, connectionAt, explainWrongPort } from '../local/broker-addresses.ts';
import type { GivenMessage } from '../local/input-message.ts';
import { localSecrets } from '../local/local-secrets.ts';
import { readRunFile } from '../local/run-file.ts';
import { findRoot } from '../project/project.ts';
import { type Connection, connectionTo } from '../rocketmq/connection.ts';
import { openSender } from '../rocketmq/sender.ts';
import type { BrokerSettings } from '../topology/settings.ts';
import type { Topology } from '../topology/topology.ts';
import { connect, type StageOptions } from './connect.ts';
import { readJsonValues, readMessages } from './json-input.ts';
import { note, print, printJson, progress, safe } from './terminal.ts';

interface SendOptions extends StageOptions, BrokerAddresses {
  tag?: string;
  data?: string;
  file?: string;
  messages?: string;
  key?: string[];
  property?: Record<string, string>;
  orderKey?: string;
  json?: boolean;
}

export async function runSend(topic: string, options: SendOptions): Promise<void> {
  // All are checked before the first goes out.
  const messages = await readInput(topic, options);
  const { connection, topology } = await findBroker(topic, options);
  const sender = await openSender(connection, topic).catch((error) => {
    if (!connectionAt(options)) throw error;
    return explainWrongPort(error, connection, topic);
  });
  const sent: { messageId: string }[] = [];
  const line = progress();
  try {
    for (const message of messages) line.update(`Sent ${sent.push(await sender.send(message))} of ${messages.length}`);
  } catch (error) {
    if (sent.length === 0) throw error;
    throw new Error(`The first ${sent.length} messages were sent, and then: ${reportError(error).message}`);
  } finally {
    line.end();
    await sender.close();
  }

  if (options.json) printJson({ topic, messages: sent });
  else
    print(safe(`Sent ${sent.length === 1 ? `message ${sent[0]?.messageId}` : `${sent.length} messages`} to ${topic}.`));
  const unwanted = topology ? messages.filter((message) => !isSubscribed(topology, message)).length : 0;
  if (unwanted > 0)
    note(`No group subscribes to ${unwanted} of them. Check --tag, and --property if a group has a filter.`);
}

async function readInput(topic: string, options: SendOptions): Promise<EncodedMessage[]> {
  const given: GivenMessage[] =
    options.messages === undefined
      ? (await readJsonValues(options)).map(({ place, json }) => ({ origin: place, body: Buffer.from(json) }))
      : await readMessages(options.messages);
  return given.map((input) => {
    if (input.at !== undefined || (input.deliverAt ?? 0) > Date.now()) {
      throw new InputError(
        `${input.origin}: send publishes at once, so it takes no "at" and no later "deliverAt". Remove it, or use invoke.`,
      );
    }
    const message = {
      topic,
      tag: input.tag ?? options.tag ?? '',
      body: input.body,
      key: input.keys ?? options.key,
      properties: { ...options.property, ...input.properties },
      messageGroup: input.orderKey ?? input.messageGroup ?? options.orderKey,
    };
    try {
      return encodeMessage(message, Date.now());
    } catch (error) {
      throw new InputError(`${input.origin}: ${reportError(error).message}`);
    }
  });
}

async function findBroker(
  topic: string,
  options: SendOptions,
): Promise<{ connection: Connection; topology?: Topology }> {
  const first = ({ brokers }: Topology): BrokerSettings => Object.values(brokers)[0] as BrokerSettings;
  const given = connectionAt(options);
  if (given) return { connection: given };
  if (options.stage ?? options.profile) {
    const { topology, platform } = await connect(options);
    return { connection: connectionTo(first(topology), platform.readSecret), topology };
  }
  const { topology } = readRunFile(findRoot());
  const topics = new Set(topology.groups.flatMap(({ subscriptions }) => subscriptions.map(({ topic }) => topic)));
  if (topics.has(topic)) return { connection: connectionTo(first(topology), localSecrets({})), topology };
  throw new InputError(`No group that is running consumes "${topic}". Use ${[...topics].join(', ')}.`);
}

function isSubscribed({ groups }: Topology, { topic, tag = '', properties }: EncodedMessage): boolean {
  return groups
    .flatMap(({ subscriptions }) => subscriptions)
    .some((subscription) => subscription.topic === topic && matchesFilter(subscription.filter, { tag, properties }));
}
