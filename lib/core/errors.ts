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

/** A `before` returned a value, which middy takes for the response. The message is not at fault. */
export class HandlerSkipped extends Error {
  override name = 'HandlerSkipped';

  constructor(file: string) {
    super(`${file}: middleware kept the handler from running. Return nothing from before.`);
  }
}

/** A mistake in a user's file, setting or command. Its message is complete, so it is shown without a stack. */
export class InputError extends Error {
  override name = 'InputError';
}
