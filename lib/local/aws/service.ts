import { type Call, isForm, readCall, type WireRequest } from './call.ts';
import { errorReply, jsonReply, type Reply, ServiceError, unsupported } from './reply.ts';

/** The signal fires when the caller has gone. */
export type Action<Output> = (input: Call['input'], signal: AbortSignal) => Output | Promise<Output>;

/** A service's actions by name. */
export type Service = Record<string, Action<Reply>>;

export type Serve = (request: WireRequest, signal: AbortSignal) => Promise<Reply>;

export function jsonService(actions: Record<string, Action<unknown>>): Service {
  return Object.fromEntries(
    Object.entries(actions).map(([name, action]): [string, Action<Reply>] => [
      name,
      async (input, signal) => jsonReply((await action(input, signal)) ?? {}),
    ]),
  );
}

export function serveAll(services: Record<string, Service>): Serve {
  const actions = new Map(
    Object.entries(services).flatMap(([service, own]) =>
      Object.entries(own).map(([name, action]) => [`${service}:${name}`, action]),
    ),
  );
  return replyingErrors(async (request, signal) => {
    const { service, action, input } = readCall(request);
    const run = actions.get(`${service}:${action}`);
    if (!run) throw unsupported(`${service}:${action}`);
    return run(input, signal);
  });
}

export function replyingErrors(serve: Serve): Serve {
  return (request, signal) =>
    serve(request, signal).catch((error) => {
      if (!(error instanceof ServiceError)) throw error;
      return errorReply(isForm(request) ? 'form' : readCall(request).service, error);
    });
}
