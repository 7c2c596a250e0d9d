import type { Command } from 'commander';
import type { GroupStatus } from '../../operations/results.ts';
import { examples } from '../run-program.ts';
import { safe } from '../terminal.ts';
import { openStage, type StageCommandOptions, stageCommand } from './dlq/stage-command.ts';
import { stateText } from './dlq/ticket-text.ts';

export function addPauseCommand(program: Command): void {
  stageCommand(program, 'pause <group>', 'stop a group from handling messages; they wait in its queue')
    .option('--reason <text>', 'why, for whoever finds it paused')
    .addHelpText('after', examples('pause points --reason "Database upgrade" --stage prod'))
    .action(async (group: string, options: StageCommandOptions & { reason?: string }) => {
      const stage = await openStage(options);
      const next = `Its messages wait, however long the pause. To go on: ${stage.commandLine(`resume ${group}`)}`;
      stage.answer(await stage.pause(group, options.reason), (status) => `${statusLine(status)}\n${next}`);
    });
  stageCommand(program, 'resume <group>', 'let a group run again, after a pause or with its breaker open')
    .addHelpText('after', examples('resume points --stage prod'))
    .action(async (group: string, options: StageCommandOptions) => {
      const stage = await openStage(options);
      stage.answer(await stage.resume(group), statusLine);
    });
}

const statusLine = (status: GroupStatus): string => safe(`${status.group} is ${stateText(status)}`);
