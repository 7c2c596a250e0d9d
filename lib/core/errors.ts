import { type Duration, type Seconds, toSeconds } from './duration.ts';

/** Thrown by a handler when no retry can help. The message is given up at once. */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** `tx` or `db` refuses what it was given. The mistake is the handler's, so the message is given up but not compensated. */
export class Unwritable extends PermanentError {}

/** Thrown by a handler to pick the next delay. It spends an attempt like any other error. */
export class RetryLater extends Error {
  override name = 'RetryLater';
  readonly delay: Seconds;

  constructor(delay: Duration, message = `Retry in ${delay}`, options?: ErrorOptions) {
    super(message, options);
    this.delay = toSeconds(delay);
  }
}

/** Thrown by a handler when something it depends on is down. It opens the breaker and spends no attempt. */
export class DependencyError extends Error {
  override name = 'DependencyError';
}

/** Invocation middleware failed before any handler ran. No message is at fault, so it counts as an outage error. */
export class StartFailure extends Error {
  override name = 'StartFailure';
}

/** Splashdown's own work failed. That is neither the message's fault, nor a sign that a dependency is down. */
export class OwnTrouble extends Error {}

const mistakes = new WeakSet<object>();

/**
 * Marks an error as a mistake in the handler's code or setup. It is retried, since a deploy may mend it, but it says
 * nothing about the message, which is therefore not compensated.
 */
export function handlersMistake<Mistake extends Error>(error: Mistake): Mistake {
  mistakes.add(error);
  return error;
}

export const isHandlersMistake = (error: unknown): boolean => mistakes.has(Object(error));

/** A mistake in a user's file, setting or command. Its message is complete, so it is shown without a stack. */
export class InputError extends Error {
  override name = 'InputError';
}
