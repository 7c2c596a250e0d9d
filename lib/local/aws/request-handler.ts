import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { WireRequest } from './call.ts';
import type { Reply } from './reply.ts';

type SdkBody = string | Uint8Array | Readable | undefined;

interface SdkOptions {
  abortSignal?: AbortSignal;
}

/** What an SDK client sends its requests through. */
export interface RequestHandler {
  handle(
    request: Omit<WireRequest, 'body'> & { body?: SdkBody },
    options?: SdkOptions,
  ): Promise<{ response: { statusCode: number; headers: Reply['headers']; body: SdkBody } }>;
}

const own = new WeakSet<object>();

/** Whether the handler was made here, and so belongs to a client of the pipeline itself. */
export function isOwnHandler(handler: unknown): boolean {
  return own.has(handler as object);
}

export function requestHandler(answer: (request: WireRequest, options: SdkOptions) => Promise<Reply>): RequestHandler {
  const handler: RequestHandler = {
    async handle(request, options = {}) {
      const { status, headers, body } = await answer({ ...request, body: await readBody(request.body) }, options);
      // The SDK insists on a stream only for an object's bytes, and streams are slow.
      const streamed = request.method === 'GET';
      return { response: { statusCode: status, headers, body: streamed ? Readable.from([body]) : body } };
    },
  };
  own.add(handler);
  return handler;
}

export async function readBody(body: SdkBody): Promise<Buffer> {
  if (Buffer.isBuffer(body)) return body;
  if (body instanceof Uint8Array) return Buffer.copyBytesFrom(body);
  return body instanceof Readable ? buffer(body) : Buffer.from(body ?? '');
}
