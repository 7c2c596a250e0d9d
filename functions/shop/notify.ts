import { type Context, DependencyError, PermanentError } from 'splashdown';

/** Calls the notification service. A crash after the call repeats it, and the key lets the service tell. */
export async function notify(
  userId: string,
  text: string,
  { idempotencyKey, signal, log }: Pick<Context, 'idempotencyKey' | 'signal' | 'log'>,
): Promise<void> {
  const url = process.env.NOTIFICATION_URL;
  if (!url) return log.warn('NOTIFICATION_URL is not set, so nobody was notified');

  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': idempotencyKey },
    body: JSON.stringify({ userId, text }),
    signal,
  }).catch((cause: unknown) => {
    throw signal.aborted ? cause : new DependencyError('The notification service cannot be reached', { cause });
  });
  await response.body?.cancel();
  if (response.ok) return;

  const answer = `The notification service answered ${response.status}`;
  if (response.status === 503) throw new DependencyError(answer);
  if ([400, 422].includes(response.status)) throw new PermanentError(answer);
  // With its status, a 429 or a gateway's 502 spends no attempt.
  throw Object.assign(new Error(answer), { status: response.status });
}
