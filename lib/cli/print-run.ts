import { formatSeconds } from '../core/duration.ts';
import { clip } from '../core/error-report.ts';
import type { FinishedRun, PublishedReport, RunReport } from '../local/run-report.ts';
import { changedRows } from './changed-rows.ts';
import { colors, print, printJson, safe } from './terminal.ts';
import { timeline } from './timeline.ts';

const MOST_ROWS = 50;

/** Prints the end of a local run, and sets the exit code. */
export function printRun(run: FinishedRun, json = false): void {
  const { report, topology, rowsBefore, start, idle } = run;
  if (!idle || report.messages.some(({ outcome }) => outcome === 'dead-letter' || outcome === 'incomplete'))
    process.exitCode = 1;
  if (json) {
    printJson(report);
    return;
  }
  const tables = Object.entries(topology.tables).flatMap(([name, table]) =>
    section(`Table ${name}`, changedRows(table, rowsBefore[name] ?? [], report.tables[name] ?? [])),
  );
  const describe = (message: PublishedReport): string => describePublished(message, start);
  const sections = [
    ...(report.messages.length > 0 ? [timeline(run)] : []),
    ...(tables.length > 0 ? tables : ['No row changed.']),
    ...section('Published', report.published.map(describe)),
    ...section('Still in the outbox', (report.unsent ?? []).map(describe)),
    summary(report),
  ];
  print(sections.join('\n\n'));
}

function section(title: string, lines: string[]): string[] {
  if (lines.length === 0) return [];
  const more = lines.length > MOST_ROWS ? [`… and ${lines.length - MOST_ROWS} more. --json lists all.`] : [];
  return [[colors.bold(title), ...lines.slice(0, MOST_ROWS), ...more].join('\n  ')];
}

function describePublished(message: PublishedReport, start: number): string {
  const { topic, tag, body = '(bytes)', deliverAt = 0, sentAfter, from, takenBy } = message;
  const due = deliverAt > start ? `due at ${formatSeconds((deliverAt - start) / 1_000)}` : '';
  const when = sentAfter === undefined ? due : formatSeconds(sentAfter);
  const way = takenBy ? `${from} → ${takenBy.join(', ') || 'no group of this run'}` : from;
  return safe([when, way, topic, tag, clip(body, 200)].filter(Boolean).join('  '));
}

function summary({ messages, calls }: RunReport): string {
  const counts = new Map<string, number>();
  for (const outcome of messages.map(({ outcome, skipped }) => (skipped ? 'skipped' : outcome)))
    counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  const outcomes = [...counts].map(([outcome, count]) => `${count} ${outcome}`).join(', ');
  return `${outcomes || 'No messages'}. Calls: ${calls.dynamodb} to DynamoDB, ${calls.sqs} to SQS.`;
}
