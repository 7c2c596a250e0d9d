import type { Envelope } from '../core/envelope.ts';
import type { Held, HeldStatus } from '../core/held.ts';
import type { HeldSummary } from '../store/held/held-item.ts';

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

/** A replay of one or many tickets. It is stored, so any operator can see it and resume it. */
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
