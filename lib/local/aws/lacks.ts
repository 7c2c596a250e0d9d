import { readCall } from './call.ts';
import { type Reply, ServiceError } from './reply.ts';
import type { Serve } from './service.ts';

const LACKS = /\b(UnsupportedOperation|NoSuchBucket|QueueDoesNotExist|ResourceNotFoundException)\b/;
const WAY_OUT =
  "A local run reaches no AWS account. To let a handler's own clients reach one, use --real-aws (realAws in a test).";

/**
 * Serves a handler's own clients, to which a plain "not found" would read as if it came from the account. What is
 * lacking is thrown, since the SDK could not read a reply in every service's protocol.
 */
export function explainingLacks(embedded: () => Serve | undefined): Serve {
  return async (request, signal) => {
    const reply = await embedded()?.(request, signal);
    const name = reply && reply.status >= 400 ? LACKS.exec(reply.body.toString('utf8', 0, 100))?.[1] : undefined;
    if (reply && !name) return reply;
    const { service, action, input } = readCall(request);
    const call = `${service}:${action}`;
    const resource = input?.Bucket ?? input?.QueueUrl ?? input?.QueueName ?? input?.TableName ?? input?.FunctionName;
    let lack = `The embedded AWS has no ${resource ? `"${resource}"` : 'such resource'} for ${call}.`;
    if (!reply) lack = `${call} was called before the embedded AWS had started. Call it from a handler.`;
    else if (name === 'UnsupportedOperation') lack = messageOf(reply);
    throw new ServiceError(name ?? 'UnsupportedOperation', `${lack} ${WAY_OUT}`, { status: reply?.status });
  };
}

function messageOf({ body }: Reply): string {
  const text = body.toString();
  return /<Message>(.*)<\/Message>/s.exec(text)?.[1] ?? JSON.parse(text).message;
}
