import type { BrokerMessage } from '../core/envelope.ts';
import { type Held, incompleteTicketId } from '../core/held.ts';
import { decodeResult } from '../core/step-result.ts';
import type { StoredStep } from '../core/steps.ts';
import type { ConsumerEvent } from '../lambda/consumer/events.ts';

/** `incomplete`: handled, but something failed after its commit. `waiting`: still in its queue, or not yet due, at the end. */
export type MessageOutcome = 'handled' | 'incomplete' | 'duplicate' | 'dead-letter' | 'parked' | 'filtered' | 'waiting';

export interface MessageReport {
  /** Only in a run of several groups. Absent when no group took the message. */
  group?: string;
  /** Only in a flow. */
  topic?: string;
  /** Only in a flow: when it reached the group, in seconds from the start. */
  at?: number;
  /** Only in a flow: the group that published it. Absent for the input. */
  from?: string;
  tag: string;
  /** Absent when the body could not be read, or no group took the message. */
  key?: string;
  outcome: MessageOutcome;
  /** For a message that counts as handled although none of its writes were made: why. */
  skipped?: string;
  /** The handler's runs, in seconds from the start. */
  attempts: { at: number; error?: string }[];
  /** The steps of its key at the end, in the order in which they began. Absent if there are none, or it never ran. */
  steps?: StepReport[];
}

export interface StepReport {
  name: string;
  of: 'handle' | 'compensate';
  /** `unknown`: it began, and never returned. */
  state: 'done' | 'unknown';
  calls: number;
  result?: unknown;
}

/** One message of one group, and all that happened to it. */
export interface Entry {
  /** A message that no group took has no group and no ID. */
  group?: string;
  /** The envelope's ID. */
  id?: string;
  topic: string;
  tag: string;
  /** When it is due at the group, if that is known. */
  at?: number;
  /** The group that published it. */
  from?: string;
  key?: string;
  events: ConsumerEvent[];
  /** Its ticket or parked record, at the end of the run. */
  held?: Held;
  /** The ticket for what failed after its commit. */
  incomplete?: Held;
}

export interface Journal {
  /** In the order in which they were added or first seen. */
  entries: Entry[];
  /** What happened, in order. */
  steps: { at: number; entry: Entry; event: ConsumerEvent }[];
  /** What groups published, in order, in a run without a broker. */
  sends: { message: BrokerMessage; from: string; takenBy: string[] }[];
  add(message: Omit<Entry, 'events'>): Entry;
  record(event: ConsumerEvent, at: number): void;
  /** Adds what is stored, since a ticket can come about with no handler to tell of it. */
  close(held: readonly Held[]): void;
}

export function createJournal(): Journal {
  const entries: Entry[] = [];
  const steps: Journal['steps'] = [];
  const byId = new Map<string, Entry>();

  const add: Journal['add'] = (message) => {
    const known = byId.get(`${message.group}#${message.id}`);
    if (known) return known;
    const entry = { ...message, events: [] };
    entries.push(entry);
    if (message.id) byId.set(`${message.group}#${message.id}`, entry);
    return entry;
  };
  return {
    entries,
    steps,
    sends: [],
    add,
    record(event, at) {
      const { id, topic, tag } = event.envelope;
      const entry = add({ group: event.group, id, topic, tag });
      entry.key ??= event.key;
      entry.events.push(event);
      steps.push({ at, entry, event });
    },
    close(records) {
      const owners = new Map(entries.map((entry) => [`${entry.group}#${incompleteTicketId(entry.id ?? '')}`, entry]));
      for (const held of records) {
        const owner = owners.get(`${held.group}#${held.id}`);
        if (owner) owner.incomplete = held;
        else add({ group: held.group, id: held.id, topic: held.envelope.topic, tag: held.envelope.tag }).held = held;
      }
    },
  };
}

export function reportMessage(entry: Entry, start: number, steps?: StoredStep[]): MessageReport {
  const runs = entry.events.flatMap(({ run }) => (run?.phase === 'handle' ? [run] : []));
  const [skipped] = entry.events.flatMap((event) => (event.outcome === 'handled' && event.skipped) || []);
  return {
    tag: entry.tag,
    ...(entry.key !== undefined && { key: entry.key }),
    outcome: outcomeOf(entry),
    ...(skipped && { skipped }),
    attempts: runs.map(({ at, error }) => ({ at: (at - start) / 1_000, ...(error && { error: error.message }) })),
    ...(steps && runs.length > 0 && { steps: steps.map(reportStep) }),
  };
}

function reportStep({ name, of, doneAt, calls, result }: StoredStep): StepReport {
  const state = doneAt === undefined ? 'unknown' : 'done';
  return { name, of, state, calls, ...(result !== undefined && { result: decodeResult(result) }) };
}

export function outcomeOf({ id, events, held, incomplete }: Entry): MessageOutcome {
  const ended = (outcome: MessageOutcome): boolean =>
    events.some((event) => event.outcome === outcome && !event.compensation);
  if (id === undefined) return 'filtered';
  if (incomplete) return 'incomplete';
  // A message can be delivered again after it was handled, and handled after it was given up.
  if (ended('handled')) return 'handled';
  if (ended('dead-letter') || held?.failure) return 'dead-letter';
  if (ended('duplicate')) return 'duplicate';
  return held?.status === 'parked' ? 'parked' : 'waiting';
}

/** Sorts messages as they were sent, for a run that sees them only as they come out of the broker. */
export function inBrokerOrder(a: Entry, b: Entry): number {
  const [one, other] = [a.events[0]?.envelope, b.events[0]?.envelope];
  return one && other ? one.storedAt - other.storedAt || one.place.offset - other.place.offset : 0;
}
