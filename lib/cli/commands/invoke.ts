import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Duration, isDuration } from '../../core/duration.ts';
import { realAwsOption } from '../real-aws-option.ts';
import { examples } from '../run-program.ts';

export function addInvokeCommand(program: Command): void {
  program
    .command('invoke')
    .summary('run messages through one consumer or several, with no AWS and no broker')
    .description(
      'Runs messages through consumers on embedded back ends and a virtual clock, so hours of retries take no time. What one group publishes reaches the others. Input is one JSON value, an array, or one value on each line: at most 64 MiB, 100,000 messages and 4 MiB a body.',
    )
    .argument('<group...>', 'groups, or the paths of consumer files')
    .option('--tag <tag>', "the payloads' tag (default: that of the only route)")
    .option('--topic <topic>', "the payloads' topic (default: that of the tag's route)")
    .addOption(new Option('--data <json>', 'payloads').conflicts(['file', 'messages']))
    .addOption(new Option('--file <file>', 'a file of payloads (default: standard input)').conflicts('messages'))
    .option(
      '--messages <file>',
      'a file of { "tag", "body", "topic"?, "keys"?, "properties"?, "orderKey"?, "at"? } or a captured SQS event, or - for standard input',
    )
    .option('--json', 'print the result as JSON')
    .option('--stage <name>', 'the stage whose settings apply (default: dev)')
    .option(
      '--limit <duration>',
      'virtual time after which to stop (default: 30h and the retry delays after the last message is due)',
      duration,
    )
    .option(
      '--loop-limit <count>',
      'how many messages groups may publish in a circle (default: 500, and 20 for each input message)',
      count,
    )
    .addOption(realAwsOption())
    .addHelpText(
      'after',
      examples(
        `invoke points --tag PAID --data '{"orderId":"A1","userId":"u1","cents":1250}'`,
        'invoke functions/consumers/points.ts --file orders.ndjson',
        'invoke orders --messages tickets.ndjson --json',
        'invoke orders cancel --messages paid-at-29m.ndjson',
      ),
    )
    .action(async (groups: string[], options) => (await import('../run-invoke.ts')).runInvoke(groups, options));
}

function duration(text: string): Duration {
  if (isDuration(text)) return text;
  throw new InvalidArgumentError('A duration is a whole number and a unit, such as 90m or 3d.');
}

function count(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('A count is a whole number, such as 5000.');
}
