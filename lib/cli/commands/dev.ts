import type { Command } from 'commander';
import { brokerOptions } from '../broker-option.ts';
import { parsePort } from '../port-option.ts';
import { realAwsOption } from '../real-aws-option.ts';
import { examples } from '../run-program.ts';

export function addDevCommand(program: Command): void {
  const dev = program
    .command('dev')
    .summary('keep the whole pipeline running on this machine')
    .description(
      'Runs the bridge, the consumers and the console in real time, with queues and tables in memory, and reloads a consumer when its file changes. Other commands reach it with --local.',
    )
    .argument('[files...]', 'consumer files (default: all in functions/consumers)');
  brokerOptions(dev, 'take messages from a real broker', ['brokerPort'])
    .option('--until-idle', 'stop once no messages are left, and report as invoke does')
    .option('--json', 'print the report as JSON')
    .option('--stage <name>', 'the stage whose settings apply (default: dev)')
    .option('--port <number>', "the console's port (default: a free one)", parsePort)
    .option('--broker-port <number>', "the embedded broker's port (default: a free one)", parsePort)
    .addOption(realAwsOption())
    .addHelpText(
      'after',
      examples(
        'dev',
        'dev --name-server 127.0.0.1:9876',
        'dev functions/consumers/points.ts --broker 127.0.0.1:8081 --until-idle --json',
      ),
    )
    .action(async (files: string[], options) => (await import('../run-dev.ts')).runDev(files, options));
}
