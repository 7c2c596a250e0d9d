import type { HalfMessage } from '../../core/outgoing-message.ts';
import { RESERVED_PROPERTIES } from '../../core/reserved-names.ts';
import { BrokerError } from '../broker-error.ts';
import type { Connection } from '../connection.ts';
import { inNamespace } from '../namespace.ts';
import type { HalfSender, SenderOptions } from '../sending.ts';
import { jsonBody, offsetIn } from './answers.ts';
import { openCluster } from './cluster.ts';
import { REQUEST } from './codes.ts';
import type { Frame } from './frames.ts';
import { readRecords } from './records.ts';
import { topicWriter } from './topic-writer.ts';

/** Where a broker holds a half message. */
interface HalfPlace {
  msgId: string;
  tranStateTableOffset: number;
  commitLogOffset: number;
  fromTransactionCheck: boolean;
}

const OUTCOMES = { committed: 8, 'rolled-back': 12 };
/** A broker forgets a producer after 120 s, and at a restart. It asks about a half message every 30 or 60 s. */
const HEARTBEAT_MS = 10_000;

/** Each master asks any sender of the topic that it has a heartbeat from about any half message that was left open. */
export async function openHalfSender(
  connection: Connection,
  name: string,
  onCheckBack: (half: HalfMessage) => void,
  options?: SenderOptions,
): Promise<HalfSender> {
  const topic = inNamespace(connection.namespace, name);
  const cluster = openCluster(connection, (frame, address) => {
    const check = frame.code === REQUEST.checkTransaction ? readCheckBack(frame) : undefined;
    if (check) onCheckBack(halfAt(address, check.place, check.properties));
  });
  const writer = topicWriter(cluster, connection, name, options);

  const halfAt = (address: string, place: HalfPlace, properties: Record<string, string>): HalfMessage => ({
    messageId: place.msgId,
    properties,
    // Java sends this one-way, but a broker answers if asked. Only that answer lets the caller drop its own copy.
    async end(outcome) {
      const fields = { ...place, topic, producerGroup: topic, commitOrRollback: OUTCOMES[outcome] };
      await cluster.call(address, { code: REQUEST.endTransaction, fields }, { topic });
    },
  });

  /** Ends with the first master that answers, so that a silent one holds nothing up. */
  async function heartbeat(): Promise<void> {
    const body = jsonBody({ clientID: cluster.clientId, producerDataSet: [{ groupName: topic }], consumerDataSet: [] });
    const beats = (await writer.masters()).map((master) =>
      cluster.call(master, { code: REQUEST.heartbeat, body }, { topic }),
    );
    await Promise.any(beats).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  }

  await heartbeat().catch((error) => {
    cluster.close();
    throw error;
  });
  // The next one makes up for one that fails.
  const beating = setInterval(() => heartbeat().catch(() => {}), HEARTBEAT_MS).unref();

  return {
    async sendHalf(message, onBroker) {
      const { messageId: msgId, address, answer } = await writer.write(message, { half: true, onBroker });
      const offsets = { tranStateTableOffset: offsetIn(answer, 'queueOffset'), commitLogOffset: logOffsetIn(answer) };
      return halfAt(address, { msgId, ...offsets, fromTransactionCheck: false }, message.properties ?? {});
    },
    async close() {
      clearInterval(beating);
      cluster.close();
    },
  };
}

/** The broker's own ID of a message ends with its place in the log. */
function logOffsetIn({ fields }: Frame): number {
  const hex = /[\dA-F]{16}$/i.exec(fields.msgId ?? '')?.[0];
  if (hex) return Number.parseInt(hex, 16);
  throw new BrokerError('failed', 'The broker sent an answer whose msgId does not say where the half message is.');
}

/** Undefined if it is damaged. The broker asks again. */
function readCheckBack(frame: Frame): { place: HalfPlace; properties: Record<string, string> } | undefined {
  try {
    const [record] = readRecords(frame.body);
    const own = [...(record?.properties ?? [])].filter(([property]) => !RESERVED_PROPERTIES.has(property));
    const place = {
      msgId: frame.fields.msgId ?? '',
      tranStateTableOffset: offsetIn(frame, 'tranStateTableOffset'),
      commitLogOffset: offsetIn(frame, 'commitLogOffset'),
      fromTransactionCheck: true,
    };
    return { place, properties: Object.fromEntries(own) };
  } catch {
    return undefined;
  }
}
