import { type Context, DependencyError, PermanentError } from 'splashdown';

/**
 * Posts to the service that an environment variable names, and returns its answer, such as a charge's ID.
 * A crash after the call repeats it, and the key lets the service tell.
 */
export async function call(
  variable: string,
  body: object,
  { idempotencyKey, signal, log }: Pick<Context, 'idempotencyKey' | 'signal' | 'log'>,
): Promise<string> {
  const url = process.env[variable];
  if (!url) {
    if (process.env.AWS_LAMBDA_FUNCTION_NAME) throw new DependencyError(`Set ${variable} in the stage's settings`);
    log.warn(`${variable} is not set, so this local run only pretends to call it`);
    return 'pretended';
  }

  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': idempotencyKey },
    body: JSON.stringify(body),
    signal,
  }).catch((cause: unknown) => {
    throw signal.aborted ? cause : new DependencyError(`${variable} cannot be reached`, { cause });
  });
  const text = await response.text();
  if (response.ok) return text;

  const answer = `${variable} answered ${response.status}`;
  if (response.status === 503) throw new DependencyError(answer);
  if ([400, 402, 422].includes(response.status)) throw new PermanentError(answer);
  // With its status, a 429 or a gateway's 502 spends no attempt.
  throw Object.assign(new Error(answer), { status: response.status });
}
