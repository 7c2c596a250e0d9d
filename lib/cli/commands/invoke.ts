import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Duration, isDuration } from '../../core/duration.ts';
import { realAwsOption } from '../real-aws-option.ts';
import { examples } from '../run-program.ts';

export function addInvokeCommand(program: Command): void {
  program
    .command('invoke')
    .summary('run messages through one consumer, with no AWS and no broker')
    .description(
      'Runs messages through one consumer on embedded back ends and a virtual clock, so hours of retries take no time. Input is one JSON value, an array, or one value on each line: at most 64 MiB, 100,000 messages and 4 MiB a body.',
    )
    .argument('<group>', 'a group, or the path of a consumer file')
    .option('--tag <tag>', "the payloads' tag (default: that of the only route)")
    .addOption(new Option('--data <json>', 'payloads').conflicts(['file', 'messages']))
    .addOption(new Option('--file <file>', 'a file of payloads (default: standard input)').conflicts('messages'))
    .option(
      '--messages <file>',
      'a file of { "tag", "body", "keys"?, "properties"?, "orderKey"? }, or - for standard input',
    )
    .option('--json', 'print the result as JSON')
    .option('--stage <name>', 'the stage whose settings apply (default: dev)')
    .option('--limit <duration>', 'virtual time after which to stop (default: 30h and the retry delays)', duration)
    .addOption(realAwsOption())
    .addHelpText(
      'after',
      examples(
        `invoke points --tag PAID --data '{"orderId":"A1","userId":"u1","cents":1250}'`,
        'invoke functions/consumers/points.ts --file orders.ndjson',
        'invoke orders --messages tickets.ndjson --json',
      ),
    )
    .action(async (group: string, options) => (await import('../run-invoke.ts')).runInvoke(group, options));
}

function duration(text: string): Duration {
  if (isDuration(text)) return text;
  throw new InvalidArgumentError('A duration is a whole number and a unit, such as 90m or 3d.');
}
