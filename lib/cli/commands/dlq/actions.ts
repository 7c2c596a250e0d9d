import { type Command, Option } from 'commander';
import { InputError } from '../../../core/errors.ts';
import type { BulkResult } from '../../../operations/results.ts';
import { inputName, readText } from '../../../project/read-lines.ts';
import { examples } from '../../run-program.ts';
import { note, safe } from '../../terminal.ts';
import {
  type FilterOptions,
  findTicket,
  groupOption,
  selectionFrom,
  selectionOptions,
  TICKET,
} from './choose-tickets.ts';
import { follow, type ReplayOptions, replayOptions, requestFrom, waitFrom } from './replay.ts';
import { type OpenStage, openStage, stageCommand } from './stage-command.ts';
import { skippedLines, ticketCount } from './ticket-text.ts';

interface EditOptions extends ReplayOptions {
  data?: string;
  file?: string;
  base64?: boolean;
  replay?: boolean;
}

type BulkOptions = FilterOptions & { note?: string; confirm?: boolean };

/** Room for a body of 4 MiB in base64. */
const MAX_CHARACTERS = 6 * 1024 * 1024;

export function addActionCommands(dlq: Command): void {
  replayOptions(
    stageCommand(dlq, 'edit', 'set the body that replays use; the original is kept')
      .argument('<ticket>', TICKET)
      .addOption(groupOption())
      .addOption(new Option('--data <body>', 'the new body').conflicts('file'))
      .option('--file <file>', 'a file with the new body, or - for standard input')
      .option('--base64', 'the body is given in base64')
      .option('--replay', 'replay the ticket afterwards'),
  )
    .addHelpText('after', examples('dlq edit ORDER-123 --file body.json --replay'))
    .action(edit);
  stageCommand(dlq, 'annotate', "add a note to a ticket's history")
    .argument('<ticket>', TICKET)
    .argument('<note>')
    .addOption(groupOption())
    .addHelpText('after', examples('dlq annotate ORDER-123 "Asked the shop for the address"'))
    .action(annotate);
  selectionOptions(stageCommand(dlq, 'discard', 'close tickets unhandled; messages parked behind them go on'))
    .option('--note <text>', 'why, for the history')
    .option('--confirm', 'discard even if that calls off a compensation, or leaves steps uncompensated')
    .addHelpText('after', examples('dlq discard ORDER-123 --note "Refunded by hand"'))
    .action(discard);
  selectionOptions(stageCommand(dlq, 'restore', 'open discarded tickets again'))
    .option('--note <text>', 'why, for the history')
    .addHelpText('after', examples('dlq restore --error 3f2a9c1b7d04'))
    .action(restore);
  stageCommand(dlq, 'unblock <group> <order-key>', 'let an order key go on without the message that holds its gate')
    .addHelpText(
      'after',
      `\nOnly for a message that is gone, as after a purge: one that is still queued would run out of order.\n${examples('dlq unblock ledger account-7')}`,
    )
    .action(unblock);
}

async function edit(name: string, options: EditOptions): Promise<void> {
  const { replay, toTopic, confirm, wait } = options;
  if (!replay && (toTopic || confirm || wait)) throw new InputError('--to-topic, --confirm and --wait need --replay.');
  const waitSeconds = waitFrom(options);
  const text = options.data ?? (await readBodyFile(options.file));
  const stage = await openStage(options);
  const ticket = await findTicket(stage, name, options.group);
  const { key } = await stage.edit(ticket, options.base64 ? { base64: text.replace(/\s/g, '') } : { text });
  const edited = `Edited ticket ${ticket.id}. Its key is "${safe(key)}".`;
  if (!replay) return stage.answer({ ...ticket, key }, () => edited);
  note(edited);
  await follow(stage, (await stage.createReplay(requestFrom({ tickets: [ticket] }, options))).id, waitSeconds);
}

async function readBodyFile(file: string | undefined): Promise<string> {
  if (file === undefined) throw new InputError('The new body is missing. Give it with --data or --file.');
  let text = '';
  for await (const piece of readText(file)) {
    text += piece;
    if (text.length > MAX_CHARACTERS)
      throw new InputError(`${inputName(file)} is too large: a body has at most 4 MiB.`);
  }
  return text;
}

async function annotate(name: string, text: string, options: FilterOptions): Promise<void> {
  const stage = await openStage(options);
  const ticket = await findTicket(stage, name, options.group);
  await stage.annotate(ticket, text);
  stage.answer(ticket, ({ id }) => `Annotated ticket ${id}.`);
}

async function discard(names: string[], options: BulkOptions): Promise<void> {
  const stage = await openStage(options);
  const selection = await selectionFrom(stage, names, options);
  reportBulk(stage, 'Discarded', await stage.discard(selection, { note: options.note, confirmed: options.confirm }));
}

async function restore(names: string[], options: BulkOptions): Promise<void> {
  const stage = await openStage(options);
  const selection = await selectionFrom(stage, names, options, 'discarded');
  reportBulk(stage, 'Restored', await stage.restore(selection, { note: options.note }));
}

function reportBulk(stage: OpenStage, verb: string, result: BulkResult): void {
  const skipped = skippedLines(result.skipped);
  stage.answer(result, ({ changed }) => [`${verb} ${ticketCount(changed)}.`, ...skipped].join('\n'));
  if (skipped.length > 0) process.exitCode = 1;
}

async function unblock(group: string, orderKey: string, options: FilterOptions): Promise<void> {
  const stage = await openStage(options);
  await stage.clearGate(group, orderKey);
  stage.answer({ group, orderKey }, () => `Cleared the gate of "${safe(orderKey)}" in ${group}.`);
}
