import { type Command, InvalidArgumentError, Option } from 'commander';
import { brokerOptions } from '../broker-option.ts';
import { stageOptions } from '../connect.ts';
import { examples } from '../run-program.ts';

export function addSendCommand(program: Command): void {
  const send = program
    .command('send')
    .summary('publish test messages')
    .description(
      'Publishes messages, in order, to the "splashdown dev" that is running, or with --broker, --name-server or --stage to a real broker. It takes input as invoke does.',
    )
    .argument('<topic>')
    .option('--tag <tag>', "the messages' tag")
    .addOption(new Option('--data <json>', 'payloads').conflicts(['file', 'messages']))
    .addOption(new Option('--file <file>', 'a file of payloads (default: standard input)').conflicts('messages'))
    .option('--messages <file>', 'a file of { "tag", "body", "keys"?, "properties"?, "orderKey"? }, or -')
    .option('--key <keys...>', "RocketMQ's search keys")
    .option('--property <name=value...>', 'user properties', addProperty)
    .option('--order-key <key>', 'the message group, for a FIFO topic')
    .option('--json', 'print the message IDs as JSON');
  brokerOptions(send, 'send to a broker without TLS or credentials', ['stage', 'profile', 'local']);
  stageOptions(send)
    .addHelpText(
      'after',
      examples(
        `send ORDER_TOPIC --tag PAID --key A1 --data '{"orderId":"A1","userId":"u1","cents":1250}'`,
        'send ORDER_TOPIC --messages orders.ndjson --broker 127.0.0.1:8081',
        'send ORDER_TOPIC --messages orders.ndjson --name-server 127.0.0.1:9876',
      ),
    )
    .action(async (topic: string, options) => (await import('../run-send.ts')).runSend(topic, options));
}

function addProperty(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = text.match(/^([^=]+)=(.*)$/s) ?? [];
  if (name) return { ...earlier, [name]: value };
  throw new InvalidArgumentError('A property is NAME=VALUE, such as region=east.');
}
