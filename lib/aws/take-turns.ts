import pLimit from 'p-limit';

/** Of a client's 50 sockets. The rest stay free for its other calls. */
const AT_ONCE = 32;

export type InTurn = <Result>(read: () => Promise<Result>) => Promise<Result>;

/**
 * For reads that fan out, such as one for each group and shard. They wait here, since the SDK counts the wait for a
 * socket as connecting, and would call a healthy service unreachable. When one times out, those that waited behind it
 * fail with it, so that an outage builds no backlog.
 */
export function takeTurns(): InTurn {
  const limit = pLimit(AT_ONCE);
  let latestTimeout: Error | undefined;
  return (read) => {
    const earlierTimeout = latestTimeout;
    return limit(async () => {
      if (latestTimeout !== earlierTimeout) throw latestTimeout;
      return read().catch((error: Error) => {
        if (error.name === 'TimeoutError') latestTimeout = error;
        throw error;
      });
    });
  };
}
