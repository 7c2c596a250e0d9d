import middy, { type MiddlewareObj, type Request } from '@middy/core';
import type { Context as LambdaContext } from 'aws-lambda';
import { handlersMistake } from '../../core/errors.ts';
import { NO_EARLY_TIMEOUT } from './deadline.ts';

/** A `before` returned a value, which middy takes for the response. */
export class HandlerSkipped extends Error {
  override name = 'HandlerSkipped';

  constructor(file: string) {
    super(`${file}: middleware kept the handler from running. Return nothing from before.`);
  }
}

/**
 * Runs a user's middleware around `inner`, and resolves only if all of it has run and succeeded. Middleware may
 * replace an error, but not swallow it: work that was cut short would count as done.
 */
export async function throughMiddleware<Event, Result>(
  file: string,
  middleware: readonly MiddlewareObj<Event, Result>[],
  [event, context]: [Event, LambdaContext],
  inner: (event: Event, context: LambdaContext) => Promise<Result>,
): Promise<void> {
  let reached = false;
  let failure: { error: unknown } | undefined;
  // The last in the chain is the first to see an error.
  const witness: MiddlewareObj<Event, Result> = {
    before() {
      reached = true;
    },
    onError({ error }) {
      failure = { error };
    },
  };
  await middy(inner, NO_EARLY_TIMEOUT).use([...middleware.map(withoutShortCut), witness])(event, context);
  if (failure) throw failure.error;
  if (!reached) throw handlersMistake(new HandlerSkipped(file));
}

/** middy skips the remaining `after` hooks once one of them returns a value, as `() => sink.flush()` may. */
function withoutShortCut<Event, Result>({
  before,
  after,
  onError,
}: MiddlewareObj<Event, Result>): MiddlewareObj<Event, Result> {
  const toTheEnd = async (request: Request<Event, Result>): Promise<void> => {
    await after?.(request);
    delete request.earlyResponse;
  };
  return { before, after: toTheEnd, onError };
}
