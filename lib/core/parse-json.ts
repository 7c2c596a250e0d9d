import { isContainer, resolveReferences } from './fastjson-references.ts';
import {
  findEveryNumber,
  findLongNumbers,
  idsByDouble,
  type Places,
  withBareKeys,
  withQuotes,
} from './json-numbers.ts';

export interface ParseJsonOptions {
  /**
   * With `'exact'`, the default, a number that a double would change becomes a string of its digits.
   * With `'text'`, every number becomes the string that was written, such as `"19.90"`.
   */
  numbers?: 'exact' | 'text';
}

/** Jackson's default. Schemas recurse, and the call stack holds this many levels. */
export const DEEPEST = 1_000;

/** It cannot be nested too deeply, and a copy of it takes less time than a walk over its value. */
const SHORT_TEXT = 2 * DEEPEST;

/**
 * Reads JSON without rounding a number, and reads fastjson's bare keys and `$ref` paths. References share
 * their target, so the result can have cycles. Throws a `SyntaxError` for text that it cannot read.
 */
export function parseJson(text: string, { numbers = 'exact' }: ParseJsonOptions = {}): unknown {
  if (typeof text !== 'string') throw new TypeError('parseJson takes text. Decode bytes with a TextDecoder first.');
  if (numbers !== 'exact' && numbers !== 'text') {
    throw new TypeError(`parseJson: numbers is ${JSON.stringify(numbers)}. Use "exact" or "text".`);
  }
  const value = parseExactly(text, numbers === 'text' ? findEveryNumber(text) : findLongNumbers(text));
  if (mayHaveReferences(text)) resolveReferences(value);
  return value;
}

export function mayHaveReferences(text: string): boolean {
  return text.includes('$ref"');
}

/**
 * Makes text of the numbers at the places, and leaves the rest to `JSON.parse`. A parser in JavaScript takes many times
 * its time and memory, and so does a reviver.
 */
function parseExactly(text: string, places: Places): unknown {
  let ids = places.length > 0 && text.length > SHORT_TEXT ? idsByDouble(text, places) : undefined;
  let value: unknown;
  try {
    value = JSON.parse(ids ? text : withQuotes(text, places));
  } catch {
    // Bare keys are slow to search for, so only a body that needs it pays.
    value = parseWithQuotes(text, withBareKeys(text, places));
    ids = undefined;
  }
  return text.length > SHORT_TEXT ? finished(value, DEEPEST, ids) : value;
}

/** Checks the depth and puts the IDs back. It has plain loops, since iterators would double the memory of parsing. */
function finished(value: unknown, levels: number, ids: Map<number, string> | undefined): unknown {
  if (typeof value === 'number') return ids && Math.abs(value) > Number.MAX_SAFE_INTEGER ? ids.get(value) : value;
  if (!isContainer(value)) return value;
  if (levels === 0) throw new SyntaxError(`It is nested more than ${DEEPEST} levels deep.`);
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++)
      if (needsVisit(value[at])) value[at] = finished(value[at], levels - 1, ids);
  } else {
    for (const name in value) if (needsVisit(value[name])) value[name] = finished(value[name], levels - 1, ids);
  }
  return value;
}

function needsVisit(value: unknown): boolean {
  return typeof value === 'number' ? Math.abs(value) > Number.MAX_SAFE_INTEGER : typeof value === 'object';
}

function parseWithQuotes(text: string, quotes: Places): unknown {
  try {
    return JSON.parse(withQuotes(text, quotes));
  } catch (error) {
    // People look the position up in the text that they have, which lacks the added quotes.
    const inOriginal = (_: string, position: string): string =>
      `at position ${Number(position) - quotes.filter((at, added) => at + added < Number(position)).length}`;
    throw new SyntaxError((error as Error).message.replace(/at position (\d+)(?: \(line .*\))?$/, inOriginal));
  }
}
