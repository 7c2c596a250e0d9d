import { Readable } from 'node:stream';
import { CsvError, type Options, parse } from 'csv-parse';
import { parse as parseAll } from 'csv-parse/sync';
import { InputError } from '../../core/errors.ts';
import type { Line } from '../../project/read-lines.ts';
import { quoted, refuseMangled } from './key-text.ts';

interface Layout {
  delimiter: string;
  /** The line of the first row that has a key. */
  from: number;
  index: number;
  width: number;
}

const DELIMITERS = [',', '\t', ';'];
/** Bounds what an unclosed quote can swallow. */
const MAX_ROW_BYTES = 1024 * 1024;
const LENIENT: Options = { relax_column_count: true, relax_quotes: true, ltrim: true };

/** One column of a CSV or TSV table. `head` is the start of `lines`. With no `column`, the table may have only one. */
export async function* readCells(
  name: string,
  head: Line[],
  lines: AsyncIterable<Line>,
  column?: string,
): AsyncGenerator<Line> {
  const { delimiter, from, index, width } = findLayout(name, head, column);
  const parser = parse({ ...LENIENT, ltrim: delimiter !== '\t', delimiter, max_record_size: MAX_ROW_BYTES });
  const source = Readable.from(textFrom(lines, from)).on('error', (error) => parser.destroy(error));
  let next = from;
  try {
    for await (const row of source.pipe(parser) as AsyncIterable<string[]>) {
      const number = next;
      next += row.join('').split('\n').length;
      const filled = row.findLastIndex((cell) => cell.trim() !== '') + 1;
      if (filled === 0) continue;
      // With a decimal comma, it would pass for two columns.
      if (row.length === 2 && width === 1) refuseMangled(row.join(delimiter), name, number);
      if (column === undefined && filled > 1) throw chooseColumn(name, number, row);
      if (filled > width || row.length < width) {
        throw new InputError(
          `${name}:${number}: the row has ${row.length} ${row.length === 1 ? 'cell' : 'cells'}, but the table has ${width} columns. Check its quotes, or remove it.`,
        );
      }
      const text = row[index] ?? '';
      if (text.trim().includes('\n')) throw new InputError(`${name}:${number}: the key spans lines. Check its quotes.`);
      yield { number, text };
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new InputError(`${name}:${next}: a quote from here on is not closed, or a row is over 1 MiB.`);
  } finally {
    source.destroy();
  }
}

/** With the blank lines put back, so that rows can be counted as an editor counts them. */
async function* textFrom(lines: AsyncIterable<Line>, from: number): AsyncGenerator<string> {
  let [next, piece] = [from, ''];
  for await (const { number, text } of lines) {
    if (number < from) continue;
    piece += `${'\n'.repeat(number - next)}${text}\n`;
    next = number + 1;
    if (piece.length < 16_384) continue;
    yield piece;
    piece = '';
  }
  yield piece;
}

function findLayout(name: string, head: Line[], column: string | undefined): Layout {
  const rows = head.filter(({ text }) => !/^sep=.$/.test(text)).map(splitWidest);
  const [first = { number: Number.POSITIVE_INFINITY, delimiter: ',', cells: [] }] = rows;
  const wanted = column && plain(column);
  for (const { number, delimiter, cells } of rows) {
    const isWanted = (cell: string): boolean =>
      cells.includes(column ?? '') ? cell === column : plain(cell) === wanted;
    const matches = wanted ? cells.flatMap((cell, at) => (isWanted(cell) ? [at] : [])) : [];
    const [index] = matches;
    if (matches.length > 1) throw new InputError(`${name}:${number}: two columns are named "${column}". Rename one.`);
    if (index === undefined || /^\d+$/.test(wanted ?? '')) continue;
    return { delimiter, from: number + 1, index, width: Math.max(widthOf(cells), index + 1) };
  }
  const { number: from, delimiter, cells } = first;
  if (column === undefined) return { delimiter, from, index: 0, width: 1 };
  const index = /^\d+$/.test(column) ? Number(column) - 1 : -1;
  if (index in cells) return { delimiter, from, index, width: cells.length };
  const widest = rows.reduce((a, b) => (widthOf(b.cells) > widthOf(a.cells) ? b : a), first);
  throw new InputError(`${name} has no column "${column}". Line ${widest.number} has ${listed(widest.cells)}.`);
}

/** The delimiter that gives the most cells is the line's own. */
function splitWidest({ number, text }: Line): { number: number; delimiter: string; cells: string[] } {
  const split = (delimiter: string): string[] =>
    parseAll(text, { ...LENIENT, ltrim: delimiter !== '\t', delimiter, skip_records_with_error: true })[0] ?? [];
  return DELIMITERS.map((delimiter) => ({ number, delimiter, cells: split(delimiter) })).reduce((a, b) =>
    b.cells.length > a.cells.length ? b : a,
  );
}

/** `order_id`, `orderId` and `Order ID` name one column. */
const plain = (header: string): string => header.toLowerCase().replace(/[\s_-]/g, '');
const widthOf = (cells: string[]): number => cells.findLastIndex((cell) => cell.trim() !== '') + 1;
const listed = (cells: string[]): string => cells.slice(0, 20).map(quoted).join(', ');

function chooseColumn(name: string, line: number, cells: string[]): InputError {
  return new InputError(
    `${name}:${line}: the line has several columns: ${listed(cells)}. Choose one with --column, or take whole lines with --format list.`,
  );
}
