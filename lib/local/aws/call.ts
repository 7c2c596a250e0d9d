/** An HTTP request to AWS, as the SDK hands it to its request handler, with the body read. */
export interface WireRequest {
  method: string;
  path: string;
  query?: Record<string, unknown>;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

export interface Call {
  /** The name that requests are signed for: `sqs`, `dynamodb`, `s3`, `lambda`. */
  service: string;
  /** As in the API reference: `SendMessageBatch`. A call that is not known here has its method and path. */
  action: string;
  /** The parameters as they travel, so DynamoDB's items are marshalled. */
  // biome-ignore lint/suspicious/noExplicitAny: the shape depends on the action
  input: any;
}

interface Route {
  service: string;
  action: string;
  /** Matches the method and the path. Its named groups are parameters. */
  pattern: RegExp;
  rest?(request: WireRequest): object;
}

const json = ({ body }: WireRequest): object => JSON.parse(body.toString());

const ROUTES: Route[] = [
  { service: 's3', action: 'CreateBucket', pattern: /^PUT \/(?<Bucket>[^/]+)\/?$/ },
  {
    service: 's3',
    action: 'PutObject',
    pattern: /^PUT \/(?<Bucket>[^/]+)\/(?<Key>.+)$/,
    rest: ({ body, headers }) => ({ Body: body, ContentEncoding: headers['content-encoding'] }),
  },
  { service: 's3', action: 'GetObject', pattern: /^GET \/(?<Bucket>[^/]+)\/(?<Key>.+)$/ },
  { service: 's3', action: 'DeleteObject', pattern: /^DELETE \/(?<Bucket>[^/]+)\/(?<Key>.+)$/ },
  {
    service: 'lambda',
    action: 'Invoke',
    pattern: /^POST \/2015-03-31\/functions\/(?<FunctionName>[^/]+)\/invocations$/,
    rest: ({ body, headers }) => ({ Payload: body.toString(), InvocationType: headers['x-amz-invocation-type'] }),
  },
  {
    service: 'lambda',
    action: 'ListEventSourceMappings',
    pattern: /^GET \/2015-03-31\/event-source-mappings\/?$/,
    rest: ({ query }) => ({ ...query }),
  },
  {
    service: 'lambda',
    action: 'UpdateEventSourceMapping',
    pattern: /^PUT \/2015-03-31\/event-source-mappings\/(?<UUID>[^/]+)$/,
    rest: json,
  },
];

/** SNS, STS and other older services take their input as a form. */
export function isForm({ method, path, headers }: WireRequest): boolean {
  return `${method} ${path}` === 'POST /' && String(headers['content-type']).includes('x-www-form-urlencoded');
}

/** The body is parsed on first use, since most interceptors and every error reply need only the names. */
function jsonCall(service: string, action: string, request: WireRequest): Call {
  let input: object | undefined;
  return {
    service,
    action,
    get input() {
      input ??= json(request);
      return input;
    },
  };
}

export function readCall(request: WireRequest): Call {
  const { method, path, query, headers } = request;
  const service = /\/([^/]+)\/aws4_request/.exec(String(headers.authorization))?.[1] ?? 'unsigned';
  const target = headers['x-amz-target'];
  if (typeof target === 'string') return jsonCall(service, target.slice(target.lastIndexOf('.') + 1), request);
  if (isForm(request)) {
    return { service, action: new URLSearchParams(request.body.toString()).get('Action') ?? '', input: {} };
  }

  const line = `${method} ${path}`;
  const route = ROUTES.find((route) => route.service === service && route.pattern.test(line));
  if (!route) return { service, action: line, input: {} };
  // S3 has many actions on one method and path, and tells them apart by the query.
  const selectors = service === 's3' ? Object.keys(query ?? {}).filter((name) => name !== 'x-id') : [];
  const action = selectors.length > 0 ? `${line}?${selectors.join('&')}` : String(query?.['x-id'] ?? route.action);
  const inPath = Object.entries(route.pattern.exec(line)?.groups ?? {}).map(([name, text]) => [
    name,
    decodeURIComponent(text),
  ]);
  return { service, action, input: { ...route.rest?.(request), ...Object.fromEntries(inPath) } };
}
