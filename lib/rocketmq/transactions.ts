import type { HalfMessage } from '../core/outgoing-message.ts';
import { type Connection, isClassic } from './connection.ts';
import type { HalfSender, SenderOptions } from './sending.ts';

export type { HalfSender } from './sending.ts';

/** Loads only the client of the connection's protocol. `onCheckBack` gets any sender's half messages of the topic. */
export async function openHalfSender(
  connection: Connection,
  topic: string,
  onCheckBack: (half: HalfMessage) => void,
  options?: SenderOptions,
): Promise<HalfSender> {
  if (!isClassic(connection))
    return (await import('./grpc/transactions.ts')).openHalfSender(connection, topic, onCheckBack);
  return (await import('./classic/transactions.ts')).openHalfSender(connection, topic, onCheckBack, options);
}
