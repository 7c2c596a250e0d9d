import { groupTable, lagNotes } from '../../lib/cli/status-text.ts';
import type { Stage } from '../../lib/operations/stage.ts';
import { exposition } from '../../lib/operations/status/exposition.ts';
import { findingsOf } from '../../lib/operations/status/findings.ts';
import { readStored } from '../../lib/operations/status/snapshot.ts';

/** What an operator sees of the first group's lag, in `status` and in Prometheus. */
export async function brokerView(stage: Stage) {
  const stored = await readStored(stage);
  const series = exposition(stage.topology, stored).matchAll(/^splashdown_broker_(\w+)\{.*\} (.*)$/gm);
  return {
    ...stored.groups[0].brokerLag,
    cell: groupTable(stage.topology, stored).split('\n')[1].split(/ {2,}/).at(-1),
    notes: lagNotes(stored),
    findings: (await findingsOf(stage, stored)).map(({ title }) => title),
    series: Object.fromEntries([...series].map(([, name, value]) => [name, Number(value)])),
  };
}
