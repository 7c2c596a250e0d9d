import { convertValue, perhapsRounded, type ValueFormat } from './convert-value.ts';
import { InputError } from './errors.ts';

/** JSON as Java reads it: exact numbers are bare, a set is an array, and bytes are base64. */
export function jsonFormat(unfit: (problem: string) => string, indent = 0): ValueFormat<string> {
  const lineStart = `\n${' '.repeat(indent)}`;
  const enclosed = (open: string, parts: string[], close: string): string =>
    indent === 0 || parts.length === 0
      ? `${open}${parts.join(',')}${close}`
      : `${open}${lineStart}${parts.join(',\n').replaceAll('\n', lineStart)}\n${close}`;
  const list = (items: string[]): string => enclosed('[', items, ']');
  const field = ([name, value]: [string, string]): string => `${JSON.stringify(name)}:${indent ? ' ' : ''}${value}`;
  return {
    // Jackson's default, and well within the call stack.
    deepest: 1_000,
    literal: String,
    text: (text) => JSON.stringify(text),
    number: String,
    digits: String,
    bytes: (bytes) => `"${bytes.toString('base64')}"`,
    list,
    set: list,
    fields: (fields) => enclosed('{', fields.map(field), '}'),
    unfit,
  };
}

const BODY: ValueFormat<string> = {
  ...jsonFormat((problem) => {
    throw new InputError(`The body cannot be written as JSON: ${problem}`);
  }),
  number(number) {
    // In this range a consumer would take it for an exact long. Above it, it can only be a double.
    if (Math.abs(number) > Number.MAX_SAFE_INTEGER && Math.abs(number) <= 2 ** 64) throw perhapsRounded(number);
    return String(number);
  },
};

/** A message's body as JSON. Throws an InputError that names the field, from `place` on, for what JSON would lose. */
export function toJsonBody(value: unknown, place: string): string {
  return convertValue(value, place, BODY);
}
