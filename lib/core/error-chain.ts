import { inspect, types } from 'node:util';

/** One error of those that make up what was thrown. */
export interface Link {
  /** How the error before it holds it, as in `Caused by`. Empty for the one that was thrown. */
  relation: string;
  name: string;
  /** May be empty. */
  message: string;
  code?: string;
  /** Codes and addresses, as `name: value`. */
  facts: string[];
  /** The stack below the message. */
  trace: string;
}

/** Only these are kept of an error's fields. Others can hold a whole request, with its credentials. */
const FACTS = [
  'code',
  'errno',
  'sqlState',
  'syscall',
  'hostname',
  'address',
  'port',
  'status',
  'statusCode',
  'response.status',
  '$metadata.httpStatusCode',
  '$metadata.requestId',
];
/** Where else an error is held: by a `SuppressedError`, by Sequelize, by GraphQL. */
const WRAPPED = ['error', 'suppressed', 'original', 'originalError'];
const CONFIDENTIAL =
  /passw|pwd|secret|token|auth|cookie|credential|signature|(api|access|private)[-_]?key|header|config|options|^req(uest)?$|^url$/i;
/** A getter can make a chain without end. */
const MOST_LINKS = 1_000;
const MOST_SIBLINGS = 30;

export function isError(value: unknown): value is Error {
  // The first knows errors of other realms, and the second those that only inherit from Error.
  return types.isNativeError(value) || orUndefined(() => value instanceof Error) === true;
}

/** What was thrown, its `errors` and its causes, each once, with the root cause last. It never throws. */
export function errorChain(thrown: unknown): [Link, ...Link[]] {
  return [linkOf('', thrown), ...allHeldBy(thrown).map(([relation, error]) => linkOf(relation, error))];
}

/** The same errors, as they were thrown. */
export function causesOf(thrown: unknown): unknown[] {
  return [thrown, ...allHeldBy(thrown).map(([, error]) => error)];
}

function allHeldBy(thrown: unknown): [relation: string, error: unknown][] {
  const all: [string, unknown][] = [];
  const seen = new Set([thrown]);
  const waiting = heldBy(thrown).reverse();
  for (let next = waiting.pop(); next && seen.size < MOST_LINKS; next = waiting.pop()) {
    if (seen.has(next[1])) continue;
    seen.add(next[1]);
    all.push(next);
    waiting.push(...heldBy(next[1]).reverse());
  }
  return all;
}

function heldBy(error: unknown): [relation: string, error: unknown][] {
  const errors = read(error, 'errors');
  const { length = 0 } = orUndefined(() => (Array.isArray(errors) ? { length: errors.length } : {})) ?? {};
  const held = Array.from({ length: Math.min(length, MOST_SIBLINGS) }, (_, at): [string, unknown] => [
    `errors[${at}]`,
    read(errors, String(at)),
  ]);
  if (length > MOST_SIBLINGS) held.push(['errors', `and ${length - MOST_SIBLINGS} more`]);
  for (const field of WRAPPED) if (isError(read(error, field))) held.push([field, read(error, field)]);
  held.push(['Caused by', read(error, 'cause')]);
  return held.filter(([, inner]) => inner !== undefined && inner !== null);
}

function linkOf(relation: string, error: unknown): Link {
  const [name, message, stack, code] = ['name', 'message', 'stack', 'code'].map((field) => textAt(error, field));
  const facts = FACTS.flatMap((path) => (textAt(error, path) ? `${path}: ${textAt(error, path)}` : []));
  if (!isError(error) && !message) {
    const text = typeof error === 'string' ? error : describe(error);
    return { relation, name: 'Error', message: withoutPasswords(text), facts, trace: '' };
  }
  // A library may have set the message to an object.
  const given = read(error, 'message');
  const text = message ?? (given ? describe(given) : '');
  const trace = stack === undefined && !isError(error) ? `    ${describe(error)}` : framesOf(stack ?? '', text);
  return {
    relation,
    name: name || 'Error',
    message: withoutPasswords(text),
    code,
    facts,
    trace: withoutPasswords(trace),
  };
}

function framesOf(stack: string, message: string): string {
  const below = stack.includes(message) ? stack.slice(stack.indexOf(message) + message.length) : stack;
  const start = below.search(/^ +at /m);
  return start < 0 ? '' : below.slice(start);
}

function describe(value: unknown): string {
  const options = { depth: null, breakLength: Number.POSITIVE_INFINITY, maxStringLength: 200 };
  return orUndefined(() => inspect(outline(value, 3), options)) ?? 'A value that cannot be read';
}

/** A small copy of plain data, without what is named like a credential or a request. An instance is only its class. */
function outline(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null || types.isDate(value)) return value;
  if (Array.isArray(value)) return depth === 0 ? '…' : value.slice(0, 10).map((item) => outline(item, depth - 1));
  const kind = textAt(Object.getPrototypeOf(value), 'constructor.name') ?? 'Object';
  // What was thrown itself shows its simple fields, whatever its class.
  if (depth === 0 || (kind !== 'Object' && depth < 3)) return `[${kind}]`;
  const fields = Object.keys(value).slice(0, 20);
  const within = kind === 'Object' ? depth - 1 : 0;
  return Object.fromEntries(
    fields.map((name) => [name, CONFIDENTIAL.test(name) ? '[hidden]' : outline(read(value, name), within)]),
  );
}

function withoutPasswords(text: string): string {
  return text.replace(/(:\/\/[^\s/:@]*:)[^\s/@]+@/g, '$1[hidden]@');
}

export function textAt(value: unknown, path: string): string | undefined {
  const found = path.split('.').reduce(read, value);
  return typeof found === 'string' || typeof found === 'number' ? String(found) : undefined;
}

function read(value: unknown, field: string): unknown {
  return orUndefined(() => (value as Record<string, unknown> | undefined)?.[field]);
}

/** Getters and proxies can throw, and a failure must be recorded all the same. */
function orUndefined<T>(get: () => T): T | undefined {
  try {
    return get();
  } catch {
    return undefined;
  }
}
