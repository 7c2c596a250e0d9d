import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

/** A loopback port that was free a moment ago. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** The first of `count` free ports in a row. They lie below those that the system gives to outgoing connections. */
export async function freePortRange(count: number): Promise<number> {
  const first = randomInt(12_000, 32_000);
  const taken = await Promise.all(Array.from({ length: count }, (_, index) => isListening(first + index)));
  return taken.includes(true) ? freePortRange(count) : first;
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
