import { type Connection, isClassic } from './connection.ts';
import type { Sender, SenderOptions } from './sending.ts';

export type { Sender } from './sending.ts';

/** Loads only the client of the connection's protocol. */
export async function openSender(connection: Connection, topic: string, options?: SenderOptions): Promise<Sender> {
  if (isClassic(connection)) return (await import('./classic/sender.ts')).openSender(connection, topic, options);
  return (await import('./grpc/sender.ts')).openSender(connection, topic);
}
