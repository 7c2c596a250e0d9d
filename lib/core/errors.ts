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

/** Thrown by a handler when something it depends on is down. It pauses the group and spends no attempt. */
export class DependencyError extends Error {
  override name = 'DependencyError';
}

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
