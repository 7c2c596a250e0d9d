import { Command, InvalidArgumentError } from 'commander';
import { brokerOptions } from '../lib/cli/broker-option.ts';
import { runProgram } from '../lib/cli/run-program.ts';

function parseCount(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 2_000) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 2000.');
}

await runProgram(new Command('npm start --'), (program) =>
  brokerOptions(program, 'use a real broker, such as that of "npm run broker"')
    .description('Pushes orders through the example, and checks every effect against what is stored.')
    .option('--orders <count>', 'how many orders', parseCount, 200)
    .option('--console', 'keep running afterwards, with the console')
    .action(async (options) => (await import('./run-demo.ts')).runDemo(options)),
);
