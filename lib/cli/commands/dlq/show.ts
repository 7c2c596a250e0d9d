import { type Command, Option } from 'commander';
import type { Body, TicketDetail, TicketStep } from '../../../operations/results.ts';
import { stageOptions } from '../../connect.ts';
import { examples } from '../../run-program.ts';
import { type Cell, colors, note, printAll, safe, safeLines, table } from '../../terminal.ts';
import {
  type FilterOptions,
  findTicket,
  groupOption,
  selectionFrom,
  selectionOptions,
  statusOption,
  TICKET,
} from './choose-tickets.ts';
import { openStage, stageCommand } from './stage-command.ts';
import { historyTable, statusCell, ticketTable, timeText } from './ticket-text.ts';

const SHOWN_BODY = 4_000;

export function addShowCommands(dlq: Command): void {
  stageCommand(dlq, 'show', "show a ticket's message, attempts, steps and history")
    .argument('<ticket>', TICKET)
    .addOption(groupOption())
    .addOption(new Option('--body', 'print only the body that a replay would use').conflicts('json'))
    .addHelpText('after', examples('dlq show ORDER-123', 'dlq show ORDER-123 --body > body.json'))
    .action(show);
  selectionOptions(stageOptions(dlq.command('export').description('print tickets with their bodies')))
    .addOption(statusOption())
    .addOption(
      new Option('--format <format>', '"invoke --messages" reruns ndjson').choices(['ndjson', 'csv']).default('ndjson'),
    )
    .addHelpText(
      'after',
      examples('dlq export --group points > tickets.ndjson', 'dlq export --all --format csv > tickets.csv'),
    )
    .action(exportTickets);
}

/** A file gets the exact text. A terminal gets it escaped. */
const forOutput = (text: string): string => (process.stdout.isTTY ? safeLines(text) : text);
const bodyText = (body: Body): string => ('text' in body ? body.text : body.base64);

async function show(name: string, options: FilterOptions & { body?: boolean }): Promise<void> {
  const stage = await openStage(options);
  const ticket = await stage.show(await findTicket(stage, name, options.group));
  if (!options.body) return stage.answer(ticket, detailText);
  const body = ticket.editedBody ?? ticket.body;
  if ('base64' in body) note('The body is not text, so this is its base64. "dlq edit --base64" reads that.');
  process.stdout.write(forOutput(bodyText(body)));
}

async function exportTickets(names: string[], options: FilterOptions & { format: 'ndjson' | 'csv' }): Promise<void> {
  const stage = await openStage(options);
  const pieces = stage.export(await selectionFrom(stage, names, options), options.format);
  // JSON reads the same with escapes, so it has them wherever it goes.
  const escaped = options.format === 'ndjson' ? safeLines : forOutput;
  async function* lines(): AsyncGenerator<string> {
    for await (const piece of pieces) yield escaped(piece).slice(0, -1);
  }
  await printAll(lines());
}

function detailText(ticket: TicketDetail): string {
  const { failure, body, editedBody, history, line, steps } = ticket;
  const attempts = (failure?.attempts ?? []).map(({ at, error, free }, index) => [
    index + 1,
    timeText(at),
    free ? `${error} (spent no retry)` : error,
  ]);
  const sections: [string, string | undefined][] = [
    ['Stack', failure?.error.stack && safeLines(failure.error.stack)],
    [`${editedBody ? 'Original body' : 'Body'}${'text' in body ? '' : ', in base64'}`, shownBody(body)],
    ['Edited body', editedBody && shownBody(editedBody)],
    ['Properties', table([], Object.entries(ticket.message.properties))],
    ['Steps', steps?.map(stepText).join('\n')],
    ['Attempts', table([], attempts)],
    ['History', historyTable(history)],
    ['In line', line && lineText(line)],
  ];
  const shown = sections.flatMap(([title, text]) =>
    text ? [`${colors.bold(title)}\n${text.replace(/^/gm, '  ')}`] : [],
  );
  return [table([], factsOf(ticket)), ...shown].join('\n\n');
}

function factsOf({
  id,
  group,
  status,
  key,
  message,
  summary,
  failure,
  compensation,
  early,
  risk,
  stepsWarning,
}: TicketDetail): Cell[][] {
  const facts: Record<string, Cell> = {
    Ticket: id,
    Group: group,
    Status: statusCell(status),
    Reason: summary.reason,
    Error: failure ? `${failure.error.name}: ${failure.error.message}` : summary.error,
    Fingerprint: summary.fingerprint,
    'Waits until': early && timeText(early.giveUpAt),
    Compensation: compensation && [compensation.status, compensation.error?.message].filter(Boolean).join(': '),
    Steps: stepsWarning && { text: stepsWarning, color: colors.red },
    Replay: risk && `needs --confirm. ${risk}`,
    Key: key,
    Topic: message.topic,
    Tag: message.tag,
    'Message ID': message.messageId,
    'Message keys': message.keys.join(' '),
    'Order key': message.orderKey,
    Born: timeText(message.bornAt),
    Damage: message.damage,
  };
  return Object.entries(facts).filter(([, value]) => value);
}

function stepText(step: TicketStep): string {
  const { name, idempotencyKey, begunAt, doneAt, result, problem } = step;
  const state = [step.status, step.remark].filter(Boolean).join(', ');
  const heading = safe(`${name}: ${state}. ${timeText(doneAt ?? begunAt)}, step key ${idempotencyKey}`);
  const outcome = problem ? `Its ${problem}` : result;
  return outcome === undefined ? heading : `${heading}\n  ${shownBody({ text: safe(outcome) })}`;
}

function shownBody(body: Body): string {
  const text = bodyText(body);
  return safeLines(text.length > SHOWN_BODY ? `${text.slice(0, SHOWN_BODY)}\n… --json shows all of it.` : text);
}

function lineText({ holder, messages, more }: NonNullable<TicketDetail['line']>): string {
  const ahead = holder && `Message ${safe(holder)} holds the gate, and comes first.`;
  return [ahead, ticketTable(messages), more && '… and more.'].filter(Boolean).join('\n');
}
