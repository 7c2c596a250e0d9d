import type { StandardSchemaV1 } from '@standard-schema/spec';
import { clip } from '../../core/error-report.ts';
import { isLongNumber } from '../../core/json-numbers.ts';

type Issue = StandardSchemaV1.Issue;

const SHOWN = 10;
/** Leaves room for the advice within a ticket's error message. */
const LIST_LIMIT = 600;

/** A ticket's text for a payload that its schema refused. */
export function describeIssues(issues: readonly Issue[], decoded: unknown, body: Uint8Array): string {
  const shown = issues.slice(0, SHOWN);
  const list = shown.map((issue) => at(keysOf(issue), clip(issue.message, LIST_LIMIT))).join('; ');
  const text = `The payload fails its schema: ${clip(list, LIST_LIMIT)}${issues.length > SHOWN ? '; and more' : ''}`;
  for (const keys of shown.flatMap((issue) => placesOf(issue, []))) {
    const value = keys.reduce<unknown>((holder, key) => Object(holder)[key], decoded);
    if (typeof value !== 'string' || !isLongNumber(value) || !isBareIn(body, value)) continue;
    return (
      `${text}. ${clip(keys.join('.'), 80) || 'The body'} is the number ${clip(value, 50)}, which JavaScript would ` +
      'round, so the schema got it as a string. Accept both forms, as in z.union([z.string(), z.number()]).transform(String), and store it with NumberValue.from.'
    );
  }
  return text;
}

function at(keys: string[], message: string): string {
  return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
}

function keysOf({ path = [] }: Issue): string[] {
  return Array.from(path, (part) => String(typeof part === 'object' ? part.key : part));
}

/** zod reports a union as one issue, with those of its options in `errors`. */
function placesOf(issue: Issue, above: string[]): string[][] {
  const keys = [...above, ...keysOf(issue)];
  const { errors } = issue as { errors?: unknown };
  const options: Issue[] = Array.isArray(errors) ? errors.flatMap((option) => option.slice?.(0, SHOWN) ?? []) : [];
  return [keys, ...options.flatMap((inner) => placesOf(inner, keys))];
}

/** A string that the producer itself wrote needs no explanation. */
function isBareIn(body: Uint8Array, digits: string): boolean {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  for (let found = bytes.indexOf(digits); found >= 0; found = bytes.indexOf(digits, found + digits.length)) {
    if (bytes[found - 1] !== '"'.charCodeAt(0)) return true;
  }
  return false;
}
