import type { SQSClient } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';

/** The SDK's pool for one client. */
const SOCKETS = 50;

/**
 * Has a client's calls wait for a free socket before their timeouts start. The SDK counts that wait as connecting, so
 * a healthy service would seem unreachable whenever the calls are many, such as one for each group and shard.
 */
export function takeTurns<Client extends { middlewareStack: object }>(client: Client): Client {
  const inTurn = pLimit(SOCKETS);
  // Each client's stack has a type of its own, and all take the same middleware.
  (client.middlewareStack as SQSClient['middlewareStack']).add((next) => (args) => inTurn(next, args), {
    name: 'takeTurns',
    step: 'initialize',
  });
  return client;
}
