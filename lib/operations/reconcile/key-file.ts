import { isLosslessNumber, parse } from 'lossless-json';
import { InputError } from '../../core/errors.ts';
import { inputName, type Line, readLines } from '../../project/read-lines.ts';
import { readCells } from './key-table.ts';
import { cellKey, quoted, refuseMangled } from './key-text.ts';

export interface KeyFileOptions {
  /** A header, a JSON field or a path such as `order.id`, or a number from 1 in a table with no header. */
  column?: string;
  format?: 'list' | 'csv' | 'ndjson';
}

export interface FileKey {
  line: number;
  key: string;
}

/** Enough to pass a report's title and find its header. */
const HEAD_LINES = 20;

/** The keys in a list, a table or NDJSON, one at a time. It throws at the first line that cannot be trusted. */
export async function* readKeys(file: string, { column, format }: KeyFileOptions = {}): AsyncGenerator<FileKey> {
  const name = inputName(file);
  const rest = splitAtReturns(readLines(file));
  const head: Line[] = [];
  try {
    for (let next = await rest.next(); !next.done; next = await rest.next()) {
      if (head.push(next.value) === HEAD_LINES) break;
    }
    const [first] = head;
    if (!first) return;
    const lines = (async function* () {
      yield* head;
      yield* rest;
    })();

    if (format === 'list') {
      if (column !== undefined) throw new InputError('A list has no columns. Leave out --column or --format.');
      for await (const { number, text } of lines) yield { line: number, key: refuseMangled(text.trim(), name, number) };
    } else if (format === 'ndjson' || (!format && /^\s*(\{\s*("|$)|\[\s*(["{\d]|$))/.test(first.text))) {
      for await (const line of lines) yield { line: line.number, key: jsonKey(line, column, name) };
    } else {
      for await (const { number, text } of readCells(name, head, lines, column)) {
        yield { line: number, key: cellKey(text, name, number) };
      }
    }
  } finally {
    await rest.return(undefined);
  }
}

/** Excel's "CSV (Macintosh)" ends each line with a bare carriage return. */
async function* splitAtReturns(lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  let extra = 0;
  for await (const { number, text } of lines) {
    const parts = text.split('\r');
    for (const [at, part] of parts.entries()) if (part.trim()) yield { number: number + extra + at, text: part };
    extra += parts.length - 1;
  }
}

function jsonKey({ number, text }: Line, column: string | undefined, name: string): string {
  const refuse = (why: string): never => {
    throw new InputError(`${name}:${number}: ${why}`);
  };
  if (text.trimStart().startsWith('[')) refuse('this is a JSON array. Write one record on each line (NDJSON).');
  let record: unknown;
  try {
    record = parse(text);
  } catch (error) {
    refuse(`the line is not JSON (${(error as Error).message}). Write one whole record on each line.`);
  }
  const fields = isObject(record) ? Object.keys(record) : [];
  const choices = fields.length > 0 ? ` Its fields are ${fields.slice(0, 20).map(quoted).join(', ')}.` : '';
  if (column === undefined && fields.length > 0) refuse(`choose the key's field with --column.${choices}`);
  const path = column === undefined ? [] : fields.includes(column) ? [column] : column.split('.');
  const value = path.reduce((at, part) => (isObject(at) && Object.hasOwn(at, part) ? at[part] : undefined), record);

  if (isLosslessNumber(value)) {
    const digits = refuseMangled(value.toString(), name, number);
    return /^-?\d+$/.test(digits) ? digits : refuse(`${digits} is not a whole number, so it cannot be a key.`);
  }
  if (typeof value === 'string' && value !== '') return refuseMangled(value, name, number);
  if (value === undefined) return refuse(`the record has no ${quoted(column ?? '')}.${choices}`);
  return refuse(`the key is ${isObject(value) ? 'an object' : JSON.stringify(value)}, not text or a whole number.`);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !isLosslessNumber(value);
}
