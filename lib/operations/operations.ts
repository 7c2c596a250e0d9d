import type { Envelope } from '../core/envelope.ts';
import type { Held, HeldStatus, HistoryEntry } from '../core/held.ts';
import type { HeldSummary } from '../store/held/held-item.ts';
import { edit } from './edit.ts';
import { errorGroups } from './error-groups.ts';
import { exportTickets } from './export.ts';
import { clearGate, groupHistory, pauseGroup, resumeGroup } from './group-control.ts';
import { overview } from './overview.ts';
import { createReplay, planReplay, runReplay } from './replay.ts';
import { latestRuns } from './replay-store.ts';
import { search } from './search.ts';
import { show } from './show.ts';
import type { Stage } from './stage.ts';
import { annotate, discard, restore } from './ticket-actions.ts';
import { listTickets } from './ticket-index.ts';
import { trace } from './trace.ts';

/** One message has the same ID in every group that holds it. */
export interface TicketRef {
  group: string;
  id: string;
}

/** A ticket or a parked message, as lists show it. */
export type TicketSummary = Omit<HeldSummary, 'chore'>;

export interface TicketFilter {
  /** The default is every group. */
  group?: string;
  /** The default is `open`. */
  status?: HeldStatus;
  fingerprint?: string;
  /** When it was first held: from `since`, and before `until`. */
  since?: number;
  until?: number;
}

/** Up to 1,000 tickets by name, or all that a filter matches. */
export type Selection = { tickets: TicketRef[] } | { filter: TicketFilter };

export interface TicketPage {
  tickets: TicketSummary[];
  /** Present when there are more. */
  cursor?: string;
}

/** Counting stops at about 10,000. With `capped`, there are at least `count`. */
export interface Count {
  count: number;
  capped: boolean;
}

export interface GroupStatus {
  group: string;
  state: 'running' | 'paused' | 'breaker-open';
  /** Unless it runs: since when, why, and who paused it. */
  since?: number;
  reason?: string;
  by?: string;
}

export interface GroupOverview extends GroupStatus {
  topics: string[];
  ordered: boolean;
  /** SQS's estimates. `inFlight` includes messages that wait for a retry. */
  backlog: number;
  inFlight: number;
  /** Dead letters that are not tickets yet. */
  deadLetterQueue: number;
  open: Count;
  replaying: Count;
  parked: Count;
}

/** One group's tickets that have like errors. */
export interface ErrorGroup extends Count {
  group: string;
  fingerprint: string;
  pattern: string;
  firstAt: number;
  latest: TicketSummary;
}

/** Text if the bytes are UTF-8. */
export type Body = { text: string } | { base64: string };

export interface TicketDetail extends Omit<Held, 'envelope' | 'edited'> {
  summary: TicketSummary;
  message: Omit<Envelope, 'body'>;
  body: Body;
  editedBody?: Body;
  /** Why a replay needs `confirmed`, if it does. */
  risk?: string;
  /** The first messages of its order key's line, in order, itself included. `holder` is on its way, ahead of them. */
  line?: { orderKey: string; holder?: string; messages: TicketSummary[]; more: boolean };
}

/** Why tickets were left alone, in a sentence that is the same for like cases, and how many. */
export type Skipped = Record<string, number>;

export interface BulkResult {
  changed: number;
  skipped: Skipped;
}

export interface ReplayRequest {
  selection: Selection;
  /** The default is `group`. `topic` also publishes the message again, for every other subscriber. */
  to?: 'group' | 'topic';
  /** Stops after this many, oldest first. */
  count?: number;
  /** Tickets a second. The default is 50. */
  rate?: number;
  /** Includes the tickets that have a `risk`. */
  confirmed?: boolean;
}

export interface ReplayPlan {
  /** How many would be sent, and the first ten of them. */
  count: number;
  sample: TicketSummary[];
  skipped: Skipped;
  /** How many of the skipped only lack `confirmed`. */
  unconfirmed: number;
  /** Selected groups that do not run, whose replays would wait. */
  stopped: GroupStatus[];
}

/** A replay of one or many tickets. It is stored, so any desk can see it and resume it. */
export interface ReplayRun {
  id: string;
  by: string;
  startedAt: number;
  /** An unfinished run that has not been updated for a minute was interrupted. */
  updatedAt: number;
  request: ReplayRequest;
  /** `waiting`: all are sent, and results are coming in. */
  phase: 'sending' | 'waiting' | 'finished';
  /** Sent is not resolved: `sent - resolved - reopened` have no known result yet. */
  sent: number;
  resolved: number;
  reopened: number;
  skipped: Skipped;
}

export interface RunOptions {
  /** Stops after the tickets in hand. The run can be resumed. */
  signal?: AbortSignal;
  /** How long to wait for the next result before leaving it to the tickets. The default is 60; 0 only sends. */
  waitSeconds?: number;
  onProgress?(run: ReplayRun): void;
}

export interface TraceEvent {
  at: number;
  group: string;
  topic: string;
  tag: string;
  /** `born`, `bridged`, `attempt`, `running`, `waiting`, `given up`, `done`, or an action of a ticket's history. */
  event: string;
  detail?: string;
  by?: string;
  messageId?: string;
  ticket?: string;
}

/**
 * All that an operator can see and do, for the CLI and the console alike. Values are plain JSON, and times are epoch
 * milliseconds. A request that is wrong or refused throws an `InputError`. Lists and counts come from indexes, which
 * lag by a moment; `show` and every action read the record itself.
 */
export interface Operations {
  /** Every group, and then `@outbox` while it has tickets: messages that the broker refused to take. */
  overview(): Promise<GroupOverview[]>;
  /** Largest first. `more`: there are too many different errors to show them all. */
  errors(filter?: Pick<TicketFilter, 'group' | 'status'>): Promise<{ errors: ErrorGroup[]; more: boolean }>;
  /** Newest first. The default limit is 50, and the largest 1,000. */
  list(filter?: TicketFilter, page?: { cursor?: string; limit?: number }): Promise<TicketPage>;
  /** By exact business key, message ID or ticket ID, in any status. The newest 100 at most. */
  search(text: string, group?: string): Promise<TicketSummary[]>;
  show(ticket: TicketRef): Promise<TicketDetail>;
  /** What happened to a business key in every group, oldest first. */
  trace(key: string): Promise<TraceEvent[]>;
  /** The text of a file, in pieces, oldest ticket first. */
  export(selection: Selection, format: 'ndjson' | 'csv'): AsyncIterable<string>;

  annotate(ticket: TicketRef, note: string): Promise<void>;
  /** Without `confirmed`, it skips a ticket whose compensation has yet to run, since a discard calls that off. */
  discard(selection: Selection, options?: { note?: string; confirmed?: boolean }): Promise<BulkResult>;
  restore(selection: Selection, options?: { note?: string }): Promise<BulkResult>;
  /** Sets the body that replays use, if the route's schema accepts it. Returns the key that it has. */
  edit(ticket: TicketRef, body: Body): Promise<{ key: string }>;

  /** A dry run. */
  planReplay(request: ReplayRequest): Promise<ReplayPlan>;
  /** Stores a run, and sends nothing yet. */
  createReplay(request: ReplayRequest): Promise<ReplayRun>;
  /** Starts or resumes a run, and returns it as it stands at the end. */
  runReplay(id: string, options?: RunOptions): Promise<ReplayRun>;
  /** The latest 20 runs, newest first. */
  replays(): Promise<ReplayRun[]>;

  pause(group: string, reason?: string): Promise<GroupStatus>;
  /** It also closes an open breaker. */
  resume(group: string): Promise<GroupStatus>;
  /** Lets an order key's line go on without the message that holds its gate, when that message is gone for good. */
  clearGate(group: string, orderKey: string): Promise<void>;
  /** The latest 50 pauses, resumes and cleared gates, newest first. */
  groupHistory(group: string): Promise<HistoryEntry[]>;
}

export function createOperations(stage: Stage): Operations {
  return {
    overview: () => overview(stage),
    errors: (filter) => errorGroups(stage, filter),
    list: (filter, page) => listTickets(stage, filter, page),
    search: (text, group) => search(stage, text, group),
    show: (ticket) => show(stage, ticket),
    trace: (key) => trace(stage, key),
    export: (selection, format) => exportTickets(stage, selection, format),
    annotate: (ticket, note) => annotate(stage, ticket, note),
    discard: (selection, options) => discard(stage, selection, options),
    restore: (selection, options) => restore(stage, selection, options),
    edit: (ticket, body) => edit(stage, ticket, body),
    planReplay: (request) => planReplay(stage, request),
    createReplay: (request) => createReplay(stage, request),
    runReplay: (id, options) => runReplay(stage, id, options),
    replays: () => latestRuns(stage),
    pause: (group, reason) => pauseGroup(stage, group, reason),
    resume: (group) => resumeGroup(stage, group),
    clearGate: (group, orderKey) => clearGate(stage, group, orderKey),
    groupHistory: (group) => groupHistory(stage, group),
  };
}
