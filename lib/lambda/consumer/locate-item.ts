import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { Unwritable } from '../../core/errors.ts';
import { KEY_BYTES } from '../../store/declared-attributes.ts';
import type { Attributes } from '../../store/marshalling.ts';
import type { Write } from '../../store/writer.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import { type KeyAttribute, keysOf } from '../../topology/table-topology.ts';

/** The item that a write is for: its key, and its name for people. Refuses locally what IAM would refuse deployed. */
export function locateItem(
  { file, tables }: GroupTopology,
  action: keyof Write,
  TableName: string | undefined,
  attributes: Attributes,
): { item: string; key: Attributes } {
  const [name, table] = Object.entries(tables).find(([, table]) => table.name === TableName) ?? [];
  if (!table)
    throw new Error(`${file}: tx names the table "${TableName}". Add it to uses, and take its name from tables.`);
  if (table.access === 'read' && action !== 'ConditionCheck')
    throw new Error(`${file}: tx writes to ${name}, but uses.${name} is "read". Make it "write".`);

  const parts = keysOf(table).map((key, at): [string, AttributeValue] => {
    const value = Object.hasOwn(attributes, key.name) ? attributes[key.name] : undefined;
    const problem = value ? whyNoKey(value, table.existing ? undefined : key.type, KEY_BYTES[at] ?? 0) : 'is missing';
    if (value && !problem) return [key.name, value];
    throw new Unwritable(
      `${file}: tx: ${action === 'Put' ? 'Item' : 'Key'}.${key.name} ${problem}, but it is a key of ${name}.`,
    );
  });
  // Read as text, different bytes could get one name.
  const told = parts.map(
    ([attribute, { S, N, B = [] }]) => `${attribute} ${JSON.stringify(S ?? N ?? Buffer.from(B).toString('base64'))}`,
  );
  return { item: `${name} (${told.join(', ')})`, key: Object.fromEntries(parts) };
}

/** The settings need not know the type of an imported table's key. */
function whyNoKey(
  { S, N, B }: AttributeValue,
  type: KeyAttribute['type'] | undefined,
  most: number,
): string | undefined {
  const value = type ? { string: S, number: N }[type] : (S ?? N ?? B);
  if (value === undefined) return `is not ${type === 'number' ? 'a number' : 'text'}`;
  if (value.length === 0) return 'is empty';
  return Buffer.byteLength(value) > most ? `has more than ${most} bytes` : undefined;
}
