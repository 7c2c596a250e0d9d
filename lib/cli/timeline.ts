import { formatSeconds } from '../core/duration.ts';
import { clip, type ErrorReport } from '../core/error-report.ts';
import type { ConsumerEvent } from '../lambda/consumer/events.ts';
import { type Entry, outcomeOf } from '../local/journal.ts';
import type { FinishedRun } from '../local/run-report.ts';
import { type Cell, colors, table } from './terminal.ts';

const MOST_LINES = 200;

interface Line {
  at: number;
  entry: Entry;
  text: string;
  color(text: string): string;
  /** How often it happened in a row, as with the probes of an outage. */
  times: number;
  lastAt: number;
}

type Said = Pick<Line, 'text' | 'color'>;

/** What happened to the messages, in the order in which it happened. */
export function timeline({ journal, topology, start }: FinishedRun): string {
  const lines: Line[] = [];
  const latest = new Map<Entry, Line>();
  const add = (at: number, entry: Entry, said: Said | undefined): void => {
    const before = latest.get(entry);
    if (!said) return;
    if (before?.text === said.text) Object.assign(before, { times: before.times + 1, lastAt: at });
    else latest.set(entry, lines[lines.push({ ...said, at, entry, times: 1, lastAt: at }) - 1] as Line);
  };
  for (const { at, entry, event } of journal.steps) add(at, entry, withSteps(describe(event, at), event));
  const several = topology.groups.length > 1;
  for (const entry of journal.entries)
    add(entry.held?.failure?.at ?? entry.at ?? start, entry, describeUntold(entry, several));

  const numbers = new Map(journal.entries.map((entry, at) => [entry, at + 1]));
  const since = (time: number): string => formatSeconds((time - start) / 1_000);
  // A tag says which message it is, unless two topics have it.
  const topicOf = new Map(journal.entries.map(({ tag, topic }) => [tag, topic]));
  const topics = journal.entries.some(({ tag, topic }) => topicOf.get(tag) !== topic);
  const rows = lines
    .sort((a, b) => a.at - b.at)
    .slice(0, MOST_LINES)
    .map(({ at, entry, text, color, times, lastAt }): Cell[] => [
      since(at),
      numbers.get(entry),
      ...(several ? [entry.group ?? ''] : []),
      ...(topics ? [clip(entry.topic, 30)] : []),
      clip(entry.tag, 30),
      clip(entry.key ?? '', 40),
      { text: times > 1 ? `${text} (${times} times, until ${since(lastAt)})` : text, color },
    ]);
  const more = lines.length > MOST_LINES ? `\n… and ${lines.length - MOST_LINES} more. --json lists all.` : '';
  return (
    table(
      ['TIME', '#', ...(several ? ['GROUP'] : []), ...(topics ? ['TOPIC'] : []), 'TAG', 'KEY', 'WHAT HAPPENED'],
      rows,
    ) + more
  );
}

function withSteps(said: Said | undefined, { run }: ConsumerEvent): Said | undefined {
  const steps = run?.steps?.map(({ name, outcome }) => `${name} ${outcome}`).join(', ');
  return said && steps ? { ...said, text: `${said.text} [steps: ${clip(steps, 200)}]` } : said;
}

function describe(event: ConsumerEvent, at: number): Said | undefined {
  const { run } = event;
  const attempt = `${event.compensation ? 'compensation ' : ''}attempt ${run?.attempt}`;
  switch (event.outcome) {
    case 'handled':
      if (event.skipped) return { text: `skipped: ${clip(event.skipped, 300)}`, color: colors.cyan };
      return { text: run && run.attempt > 1 ? `handled on ${attempt}` : 'handled', color: colors.green };
    case 'compensated':
      return {
        text: event.skipped ? `compensation skipped: ${clip(event.skipped, 300)}` : 'compensated',
        color: colors.green,
      };
    case 'duplicate':
      return { text: 'duplicate', color: colors.dim };
    case 'retry': {
      const delay = formatSeconds((event.until - at) / 1_000);
      return { text: `${attempt} failed, retry in ${delay}: ${errorText(run?.error)}`, color: colors.yellow };
    }
    case 'wait':
      if (event.why === 'lost-race') return { text: `lost a race: ${errorText(run?.error)}`, color: colors.dim };
      if (event.why === 'verdict')
        return (
          run?.error && { text: `${attempt} failed, and was the last: ${errorText(run.error)}`, color: colors.yellow }
        );
      return run?.error && { text: `failed with no attempt spent: ${errorText(run.error)}`, color: colors.yellow };
    case 'parked':
      if (event.why === 'waiting') return { text: 'parked: before it could expire in SQS', color: colors.cyan };
      return {
        text: `parked: ${run?.error?.message ?? 'behind an earlier message of its order key'}`,
        color: colors.cyan,
      };
    case 'dead-letter': {
      const { reason, error } = event.failure;
      if (reason === 'incomplete') return { text: `ticket (incomplete): ${errorText(error)}`, color: colors.red };
      const what = `${event.compensation ? 'given up' : 'dead letter'} (${reason})`;
      return { text: `${run?.error ? `${attempt} failed, ` : ''}${what}: ${errorText(error)}`, color: colors.red };
    }
  }
}

/** The ends that no handler sees. */
function describeUntold(entry: Entry, several: boolean): Said | undefined {
  const outcome = outcomeOf(entry);
  const failure = entry.held?.failure;
  if (outcome === 'filtered') {
    const cause = several ? 'none of the groups subscribes' : 'the group does not subscribe';
    return { text: `filtered: ${cause} to it on ${clip(entry.topic, 127)}`, color: colors.dim };
  }
  if (outcome === 'waiting' && entry.events.length === 0)
    return { text: 'waiting: the run ended before its turn', color: colors.yellow };
  if (!failure || entry.events.some((event) => event.outcome === 'dead-letter')) return undefined;
  return { text: `dead letter (${failure.reason}): ${errorText(failure.error)}`, color: colors.red };
}

/** The language's own errors mean a bug, so they come with their place. */
function errorText({ name, message, stack }: ErrorReport = { name: 'Error', message: 'unknown' }): string {
  if (!/^(Type|Range|Reference|Syntax)Error$/.test(name)) return clip(message, 300);
  const place = stack?.match(/[^\s/\\(]+\.ts:\d+/)?.[0];
  return `${name}: ${clip(message, 300)}${place ? ` (${place})` : ''}`;
}
