import { Unwritable } from '../../core/errors.ts';
import { type AttributeWrite, whyUnfitForTable } from '../../store/declared-attributes.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** Fails on the handler's own line, and not in a transaction that other messages share. The values are marshalled. */
export function refuseUnfitWrite(
  { file, tables }: GroupTopology,
  write: AttributeWrite & { TableName?: string },
): void {
  for (const name in tables) {
    const table = tables[name];
    const problem = table && table.name === write.TableName && whyUnfitForTable(table, write);
    if (problem) throw new Unwritable(`${file}: tx writes to ${name}: ${problem}`);
  }
}
