export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: Buffer;
}

/** An error as AWS reports it. The SDK raises it under the same name. */
export class ServiceError extends Error {
  readonly status: number;
  /** Further members of the error, such as `CancellationReasons`. */
  readonly members: object;

  constructor(name: string, message: string, { status = 400, members = {} } = {}) {
    super(message);
    this.name = name;
    this.status = status;
    this.members = members;
  }
}

export function unsupported(what: string): ServiceError {
  return new ServiceError('UnsupportedOperation', `The embedded AWS does not support ${what}.`);
}

export function jsonReply(output: unknown, status = 200, headers: Reply['headers'] = {}): Reply {
  return {
    status,
    headers: { 'content-type': 'application/x-amz-json-1.0', ...headers },
    body: Buffer.from(JSON.stringify(output ?? null)),
  };
}

/** The service may be `form`, for any that takes its input as a form. */
export function errorReply(service: string, { name, message, status, members }: ServiceError): Reply {
  if (service !== 's3' && service !== 'form') return jsonReply({ __type: name, message, ...members }, status);
  const text = message.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);
  const error = `<Error><Code>${name}</Code><Message>${text}</Message></Error>`;
  return {
    status,
    headers: { 'content-type': 'application/xml' },
    body: Buffer.from(service === 's3' ? error : `<ErrorResponse>${error}</ErrorResponse>`),
  };
}
