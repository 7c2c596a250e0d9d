import { compareNumber, isNumber } from 'lossless-json';
import { toSafeNumber } from './exact-number.ts';

/** A double holds any 15 digits, unless the exponent has three. Spelled out, V8 skips ahead where `{16}` would not. */
const MANY_DIGITS = new RegExp('[\\d.]'.repeat(16), 'g');
const LARGE_EXPONENT = /[eE][+-]?\d\d\d/g;
const ANY_EXPONENT = /\d[eE][+-]?\d/g;
const BEFORE_COLON = /\d\s*:/g;
const ANY_DIGIT = /\d/g;

const FEW_IDS = 16;
const FEW_STRINGS = 100;
const LONG_STRING = 16_384;
const PIECES_PER_CHUNK = 4_096;

const IN_NUMBER = new Uint8Array(128);
for (const character of '0123456789.+-eE') IN_NUMBER[character.charCodeAt(0)] = 1;

/** Whether the text is a JSON number that a double would change. Past 2^53, all count that have no exponent. */
export function isLongNumber(text: string): boolean {
  if (/^-?[1-9]\d{16,}$/.test(text)) return true;
  if (!isNumber(text)) return false;
  if (!/e/i.test(text)) return toSafeNumber(text) === undefined;
  // Java writes a large double with an exponent. It is no ID, so it may lie past 2^53.
  const number = Number(text);
  return !Number.isFinite(number) || compareNumber(String(number), text) !== 0;
}

/** Each number's start and end in JSON text, in order. */
export type Places = number[];

export function findEveryNumber(text: string): Places {
  return findNumbers(text, ANY_DIGIT, isNumber);
}

export function findLongNumbers(text: string): Places {
  const attachment = text.length > LONG_STRING && findAttachment(text);
  if (!attachment) {
    return merged(findNumbers(text, MANY_DIGITS, isLongNumber), findNumbers(text, LARGE_EXPONENT, isLongNumber));
  }
  const [start, end] = attachment;
  return findLongNumbers(text.slice(0, start)).concat(findLongNumbers(text.slice(end)).map((at) => end + at));
}

export function withBareKeys(text: string, places: Places): Places {
  return merged(merged(places, findNumbers(text, BEFORE_COLON, isNumber)), findBareWords(text));
}

/** fastjson writes the keys `true`, `false` and `null` without quotes too. */
function findBareWords(text: string): Places {
  const places: Places = [];
  let [opening, from] = [text.indexOf('"'), 0];
  for (const { index, 0: word } of text.matchAll(/(?:true|false|null)(?=\s*:)/g)) {
    while (opening >= 0 && opening < index) {
      from = endOfString(text, opening);
      opening = text.indexOf('"', from);
    }
    if (from <= index) places.push(index, index + word.length);
  }
  return places;
}

/**
 * The long numbers by the doubles that they round to, if they are a few IDs and nothing else in the text can round to
 * the same. Then they can be put back after parsing, which saves a copy of the text.
 */
export function idsByDouble(text: string, places: Places): Map<number, string> | undefined {
  if (places.length > 2 * FEW_IDS) return undefined;
  const ids = new Map<number, string>();
  for (let at = 0; at < places.length; at += 2) {
    const digits = text.slice(places[at], places[at + 1]);
    const double = Number(digits);
    if (Math.abs(double) <= Number.MAX_SAFE_INTEGER || (ids.get(double) ?? digits) !== digits) return undefined;
    // Parsed, since a slice would keep the whole text in memory.
    ids.set(double, JSON.parse(`"${digits}"`));
  }
  // Past 2^53, only a number with an exponent is not long.
  return findNumbers(text, ANY_EXPONENT, isNumber).length > 0 ? undefined : ids;
}

export function withQuotes(text: string, quotes: Places): string {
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

function merged(some: Places, others: Places): Places {
  if (some.length === 0) return others;
  return others.length === 0 ? some : [...new Set([...some, ...others])].sort((a, b) => a - b);
}

/**
 * Each number that shows the sign and passes the test. Searching for a sign is ten times as fast
 * as reading each token, so strings are told from the rest only as far as the last sign.
 */
function findNumbers(text: string, sign: RegExp, passes: (number: string) => boolean): Places {
  const places: Places = [];
  let opening: number | undefined;
  let from = 0;
  for (sign.lastIndex = 0; sign.test(text); sign.lastIndex = from) {
    let at = sign.lastIndex - 1;
    opening ??= text.indexOf('"');
    while (opening >= 0 && opening < at) {
      from = endOfString(text, opening);
      opening = text.indexOf('"', from);
    }
    if (from > at) continue;

    while (!isInNumber(text.charCodeAt(at))) at--;
    let start = at;
    let end = at;
    while (isInNumber(text.charCodeAt(start - 1))) start--;
    while (isInNumber(text.charCodeAt(end))) end++;
    if (passes(text.slice(start, end))) places.push(start, end);
    from = end;
  }
  return places;
}

/** A long string among the first few, such as a file in base64. Searching it would take half as long as parsing it. */
function findAttachment(text: string): [start: number, end: number] | undefined {
  for (let strings = 0, end = 0; strings < FEW_STRINGS; strings++) {
    const start = text.indexOf('"', end);
    end = text.indexOf('"', start + 1) + 1;
    if (start < 0 || end === 0 || text[end - 2] === '\\') break;
    if (end - start > LONG_STRING) return [start, end];
  }
  return undefined;
}

function endOfString(text: string, opening: number): number {
  for (let quote = text.indexOf('"', opening + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (text[before] === '\\') before--;
    if ((quote - before) % 2 === 1) return quote + 1;
  }
  return text.length;
}

function isInNumber(code: number): boolean {
  return code < 128 && IN_NUMBER[code] === 1;
}
