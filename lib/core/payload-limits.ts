import { clip } from './error-report.ts';
import { DEEPEST } from './parse-json.ts';

/** References let a small body stand for a payload of any size, and whatever hashes, logs or stores it writes it out. */
export const MAX_PAYLOAD_BYTES = 16 * 2 ** 20;
/** A smaller part is measured again wherever it occurs, which costs less than remembering them all. */
const LARGE_PART = 1_024;
const ORDINARY_DEPTH = 32;
const LONGEST_NUMBER = '-0.0000012345678901234567,'.length;
const TOO_LARGE =
  'The payload would pass 16 MiB if it were written out. Leave what the handler does not need out of the schema.';

/** Why the payload could not be written out as JSON, if so. It stops at the limit, so no payload takes long. */
export function whyNotWritable(payload: unknown): string | undefined {
  return roomLeft(payload, MAX_PAYLOAD_BYTES, ORDINARY_DEPTH) >= 0 ? undefined : findProblem(payload);
}

/** Clears ordinary data quickly, by counting each value at its largest. Below 0, it cannot tell. */
function roomLeft(value: unknown, room: number, levels: number): number {
  if (typeof value === 'string') return room - 3 * value.length - 3;
  if (typeof value === 'number' || typeof value === 'boolean' || value == null) return room - LONGEST_NUMBER;
  if (typeof value !== 'object' || levels === 0) return -1;
  let left = room - 3;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && left >= 0; at++) left = roomLeft(value[at], left, levels - 1);
    return left;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return -1;
  for (const name in value) {
    left = roomLeft(value[name as keyof object], left - 3 * name.length - 3, levels - 1);
    if (left < 0) break;
  }
  return left;
}

function findProblem(payload: unknown): string | undefined {
  const path: unknown[] = [];
  const parents = new Set<object>();
  const measured = new Map<unknown, { bytes: number; depth: number }>();
  let bytes = 0;

  function check(value: unknown): string | undefined {
    const known = typeof value === 'object' ? measured.get(value) : undefined;
    // Deeper down, the same part may be nested too deeply.
    const knownBytes = known && parents.size <= known.depth ? known.bytes : undefined;
    const entries = knownBytes ? undefined : entriesOf(value);
    bytes += knownBytes ?? (entries ? 1 : sizeOf(value));
    if (bytes > MAX_PAYLOAD_BYTES) return TOO_LARGE;
    if (!entries) return undefined;
    const container = value as object;
    if (parents.has(container)) {
      return `The payload has a cycle: ${clip(path.join('.'), 300)} leads back to an object that contains it. Leave that field out of the schema.`;
    }
    if (parents.size === DEEPEST) return `The payload is nested more than ${DEEPEST} levels deep.`;
    parents.add(container);
    const before = bytes;
    for (const [key, child] of entries) {
      // A name has its quotes and a colon, and each entry a comma or the closing bracket.
      bytes += typeof key === 'string' ? Buffer.byteLength(key) + 4 : 1;
      path.push(typeof key === 'object' || typeof key === 'symbol' ? '?' : key);
      const problem = check(child);
      if (problem) return problem;
      path.pop();
    }
    if (bytes === before) bytes++;
    parents.delete(container);
    if (bytes - before > LARGE_PART) measured.set(container, { bytes: bytes - before + 1, depth: parents.size });
    return undefined;
  }

  return check(payload);
}

function entriesOf(value: unknown): Iterable<[unknown, unknown]> | undefined {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return undefined;
  if (Array.isArray(value) || value instanceof Map) return value.entries();
  if (value instanceof Set) return [...value].entries();
  // A date or a decimal that the schema made writes itself, whatever it holds inside.
  return 'toJSON' in value && typeof value.toJSON === 'function' ? undefined : Object.entries(value);
}

/** Escapes are not counted, so that no body within RocketMQ's 4 MiB grows past the limit by its spelling. */
function sizeOf(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value) + 2;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  return typeof value === 'object' || typeof value === 'function' ? 4 : String(value).length;
}
