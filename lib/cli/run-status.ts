import { groupNamed } from '../operations/requests.ts';
import { findingsOf } from '../operations/status/findings.ts';
import { readRecent, readStored, viewOf } from '../operations/status/snapshot.ts';
import { connect, type StageOptions } from './connect.ts';
import { findingText, groupTable, lagNotes } from './status-text.ts';
import { colors, note, print, printJson, safe } from './terminal.ts';

interface StatusOptions extends StageOptions {
  cloudwatch: boolean;
  json?: boolean;
}

export async function runStatus(group: string | undefined, options: StatusOptions): Promise<void> {
  const whole = await connect(options);
  const topology = group === undefined ? whole.topology : { ...whole.topology, groups: [groupNamed(whole, group)] };
  const stage = { ...whole, topology };

  const [stored, cloudWatch] = await Promise.all([
    readStored(stage),
    options.cloudwatch && !options.local ? readRecent(stage) : undefined,
  ]);
  const snapshot = { ...stored, cloudWatch };
  const findings = await findingsOf(stage, snapshot);
  const blind = cloudWatch && 'error' in cloudWatch ? cloudWatch.error : undefined;
  if (blind) note(`Rates and alarms are missing, since CloudWatch could not be read: ${safe(blind)}`);
  if (findings.length > 0 || blind) process.exitCode = 1;

  if (options.json) {
    const groups = stored.groups.map((row) => ({ ...row, activity: viewOf(snapshot)?.activity[row.group] }));
    return printJson({ stack: topology.prefix, groups, outboxAge: stored.outboxAge, findings });
  }
  print(groupTable(topology, snapshot));
  const notes = lagNotes(snapshot);
  if (notes.length > 0) print(`\n${notes.join('\n')}`);
  const where = options.local ? ['--local'] : ['--stage', topology.stage];
  for (const finding of findings) print(`\n${findingText(topology, finding, where)}`);
  if (findings.length === 0 && !blind) print(`\n${colors.green('Nothing needs a person.')}`);
}
