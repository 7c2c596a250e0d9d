import { compareNumber, isNumber } from 'lossless-json';
import { toSafeNumber } from './exact-number.ts';
import { resolveReferences } from './fastjson-references.ts';

export interface ParseJsonOptions {
  /**
   * With `'exact'`, the default, a number that a double would change becomes a string of its digits.
   * With `'text'`, every number becomes the string that was written, such as `"19.90"`.
   */
  numbers?: 'exact' | 'text';
}

/** Jackson's default. Schemas recurse, and the call stack holds this many levels. */
export const DEEPEST = 1_000;

/** A double holds any 15 digits. */
const SAFE_LENGTH = 15;
const PIECES_PER_CHUNK = 4_096;

// Character codes. A square bracket differs from its brace, and E from e, only in the bit that LOWER sets.
const SPACE = 0x20;
const QUOTE = 0x22;
const PLUS = 0x2b;
const MINUS = 0x2d;
const NINE = 0x39;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const E = 0x65;
const OPEN = 0x7b;
const CLOSE = 0x7d;
const LOWER = 0x20;

/**
 * Reads JSON without rounding a number, and reads fastjson's bare numeric keys and `$ref` paths. References share
 * their target, so the result can have cycles. Throws a `SyntaxError` for text that it cannot read.
 */
export function parseJson(text: string, { numbers = 'exact' }: ParseJsonOptions = {}): unknown {
  if (typeof text !== 'string') throw new TypeError('parseJson takes text. Decode bytes with a TextDecoder first.');
  if (numbers !== 'exact' && numbers !== 'text') {
    throw new TypeError(`parseJson: numbers is ${JSON.stringify(numbers)}. Use "exact" or "text".`);
  }
  // JSON.parse does the parsing, since a parser in JavaScript takes many times its time and memory. A reviver that is
  // given the source text would be slow too, and cannot read bare keys.
  const quotes = placesToQuote(text, numbers === 'text');
  const value: unknown = quotes.length === 0 ? JSON.parse(text) : parseWithQuotes(text, quotes);
  if (mayHaveReferences(text)) resolveReferences(value);
  return value;
}

export function mayHaveReferences(text: string): boolean {
  return text.includes('$ref"');
}

/** Whether the text is a JSON number that a double would change. */
export function isLongNumber(text: string): boolean {
  if (!isNumber(text)) return false;
  if (!/e/i.test(text)) {
    // 2^53 has 16 digits, so the usual case, a 64-bit ID, needs no conversion.
    const point = text.indexOf('.');
    return (point < 0 ? text.length : point) > '-9007199254740992'.length || toSafeNumber(text) === undefined;
  }
  // Java writes a large double with an exponent. It is no ID, so it may lie past 2^53.
  const number = Number(text);
  return !Number.isFinite(number) || compareNumber(String(number), text) !== 0;
}

/** The start and end of each number that must be text. What is not JSON is left for `JSON.parse` to refuse. */
function placesToQuote(text: string, everyNumber: boolean): number[] {
  const places: number[] = [];
  let depth = 0;
  for (let at = 0; at < text.length; ) {
    const start = at;
    let code = text.charCodeAt(at++);
    if (code === QUOTE) {
      at = endOfString(text, at);
    } else if (code > NINE) {
      if ((code | LOWER) === CLOSE) depth--;
      else if ((code | LOWER) === OPEN && ++depth > DEEPEST) {
        throw new SyntaxError(`It is nested more than ${DEEPEST} levels deep, at position ${start}`);
      }
    } else if (code >= MINUS) {
      let exponent = false;
      for (; at < text.length; at++) {
        code = text.charCodeAt(at);
        if (code >= MINUS && code <= NINE) continue;
        if ((code | LOWER) === E) exponent = true;
        else if (code !== PLUS) break;
      }
      if (everyNumber || code === COLON || (code <= SPACE && colonFollows(text, at))) {
        if (isNumber(text.slice(start, at))) places.push(start, at);
      } else if ((exponent || at - start > SAFE_LENGTH) && isLongNumber(text.slice(start, at))) {
        places.push(start, at);
      }
    }
  }
  return places;
}

function endOfString(text: string, from: number): number {
  for (let quote = text.indexOf('"', from); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((quote - before) & 1) return quote + 1;
  }
  return text.length;
}

function colonFollows(text: string, from: number): boolean {
  let at = from;
  while (at < text.length && text.charCodeAt(at) <= SPACE) at++;
  return text[at] === ':';
}

function parseWithQuotes(text: string, quotes: number[]): unknown {
  try {
    return JSON.parse(withQuotes(text, quotes));
  } catch (error) {
    // People look the position up in the text that they have, which lacks the added quotes.
    const inOriginal = (_: string, position: string): string =>
      `at position ${Number(position) - quotes.filter((at, added) => at + added < Number(position)).length}`;
    throw new SyntaxError((error as Error).message.replace(/at position (\d+)(?: \(line .*\))?$/, inOriginal));
  }
}

function withQuotes(text: string, quotes: number[]): string {
  let quoted = '';
  let from = 0;
  // In chunks, since a million pieces at once would take far more memory than their text.
  for (let first = 0; first < quotes.length; first += PIECES_PER_CHUNK) {
    const pieces: string[] = [];
    for (const at of quotes.slice(first, first + PIECES_PER_CHUNK)) {
      pieces.push(text.slice(from, at));
      from = at;
    }
    quoted += `${pieces.join('"')}"`;
  }
  return quoted + text.slice(from);
}
