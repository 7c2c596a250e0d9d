import { clip } from '../core/error-report.ts';
import { jsonText } from '../local/json-text.ts';
import type { KeySchema } from '../topology/table-topology.ts';
import { colors, safe } from './terminal.ts';

type Row = Record<string, unknown>;

const textOf = (row: Row, name: string): string => (Object.hasOwn(row, name) ? jsonText(row[name]) : '(none)');
const shown = (row: Row, name: string): string => clip(textOf(row, name), 200);

/** A line for each row that was added (+), changed (~) or removed (-). */
export function changedRows({ partitionKey, sortKey }: KeySchema, before: Row[], after: Row[]): string[] {
  const keyNames = [partitionKey.name, ...(sortKey ? [sortKey.name] : [])];
  const byKey = (rows: Row[]): Map<string, Row> =>
    new Map(rows.map((row) => [keyNames.map((name) => `${name} ${jsonText(row[name])}`).join(', '), row]));
  const [was, is] = [byKey(before), byKey(after)];

  return [...new Set([...is.keys(), ...was.keys()])].flatMap((key) => {
    const [old, row] = [was.get(key), is.get(key)];
    if (!row) return [colors.red(safe(`- ${key}`))];
    const changes = Object.keys({ ...old, ...row })
      .filter((name) => !keyNames.includes(name) && (!old || textOf(old, name) !== textOf(row, name)))
      .sort()
      .map((name) => `${name} ${old ? `${shown(old, name)} → ` : ''}${shown(row, name)}`);
    if (!old) return [colors.green(safe(`+ ${[key, ...changes].join(', ')}`))];
    return changes.length > 0 ? [colors.yellow(safe(`~ ${[key, ...changes].join(', ')}`))] : [];
  });
}
