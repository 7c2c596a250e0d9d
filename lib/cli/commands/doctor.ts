import type { Command } from 'commander';
import { stageOptions } from '../connect.ts';
import { examples } from '../run-program.ts';

export function addDoctorCommand(program: Command): void {
  stageOptions(program.command('doctor'))
    .summary('check a stage and its brokers, and give the fix for what is wrong')
    .description(
      'Checks the name servers, brokers, topics and groups that the files need, and what is deployed against the files. It takes no message and changes nothing. It exits with 1 if it finds a problem.',
    )
    .option(
      '--broker-conf <file>',
      "grade a master's broker.conf, as if for 5.x; without --stage, nothing else is checked",
    )
    .option('--strict', 'also exit with 1 on a warning, or on what could not be checked')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples('doctor --stage prod', 'doctor --broker-conf broker.conf'))
    .action(async (options) => (await import('../run-doctor.ts')).runDoctor(options));
}
