import type { Command } from 'commander';
import { examples } from '../run-program.ts';
import { print, safe } from '../terminal.ts';

export function addAddCommand(program: Command): void {
  program
    .command('add')
    .summary('write a consumer and its test')
    .description('Writes a consumer file and its test. The next deploy gives the group its queues and its function.')
    .argument('<group>', 'the RocketMQ consumer group')
    .requiredOption('--topic <topic>', 'the topic that it consumes. List any others in the file')
    .option('--tag <tag>', 'the tag of its first route', '*')
    .option('--ordered', "handle each order key's messages in order")
    .addHelpText(
      'after',
      examples('add refunds --topic ORDER_TOPIC --tag CANCELLED', 'add ledger --topic PAYMENTS --ordered'),
    )
    .action(async (group: string, options) => {
      const { addConsumer } = await import('../../project/scaffold/add-consumer.ts');
      for (const file of await addConsumer({ group, ...options })) print(`Wrote ${safe(file)}`);
    });
}
