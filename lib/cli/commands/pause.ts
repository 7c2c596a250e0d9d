import type { Command } from 'commander';
import type { GroupStatus } from '../../operations/types.ts';
import { examples } from '../run-program.ts';
import { safe } from '../terminal.ts';
import { type DeskOptions, deskCommand, openDesk } from './dlq/desk.ts';
import { stateText } from './dlq/ticket-text.ts';

export function addPauseCommand(program: Command): void {
  deskCommand(program, 'pause <group>', 'stop a group from handling messages; they wait in its queue')
    .option('--reason <text>', 'why, for whoever finds it paused')
    .addHelpText('after', examples('pause points --reason "Database upgrade" --stage prod'))
    .action(async (group: string, options: DeskOptions & { reason?: string }) => {
      const desk = await openDesk(options);
      const next = `Its queue keeps messages for 14 days. To go on: ${desk.commandLine(`resume ${group}`)}`;
      desk.answer(await desk.pause(group, options.reason), (status) => `${statusLine(status)}\n${next}`);
    });
  deskCommand(program, 'resume <group>', 'let a group run again, after a pause or with its breaker open')
    .addHelpText('after', examples('resume points --stage prod'))
    .action(async (group: string, options: DeskOptions) => {
      const desk = await openDesk(options);
      desk.answer(await desk.resume(group), statusLine);
    });
}

const statusLine = (status: GroupStatus): string => safe(`${status.group} is ${stateText(status)}`);
