import pLimit from 'p-limit';

/** Of a client's 50 sockets. The rest stay free for its other calls. */
const AT_ONCE = 32;

export type InTurn = <Result>(call: () => Promise<Result>) => Promise<Result>;

/**
 * For calls that fan out, such as a large batch's claims. They wait here, since the SDK counts the wait for a
 * socket as connecting, and would call a healthy service unreachable. When one times out, those that waited behind it
 * fail with it, so that an outage builds no backlog.
 */
export function takeTurns(): InTurn {
  const limit = pLimit(AT_ONCE);
  let latestTimeout: Error | undefined;
  return (call) => {
    const earlierTimeout = latestTimeout;
    return limit(async () => {
      if (latestTimeout !== earlierTimeout) throw latestTimeout;
      return call().catch((error: Error) => {
        if (error.name === 'TimeoutError') latestTimeout = error;
        throw error;
      });
    });
  };
}
