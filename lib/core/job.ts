import type { Seconds } from './duration.ts';
import type { Envelope } from './envelope.ts';
import type { ErrorReport } from './error-report.ts';
import type { Purpose } from './marker.ts';
import type { Failure } from './queue-message.ts';

/** One reason to run a message's handler: a delivery, a replay, a wake-up or a compensation. */
export interface Job {
  envelope: Envelope;
  purpose: Purpose;
  /** One per retry. */
  delays: readonly Seconds[];
  /** How often SQS has delivered the message or its nudge. */
  receiveCount: number;
  /** Nothing has seen this message before, so `'commit'` mode need not claim. */
  fresh: boolean;
  replay?: { id: string; confirmed: boolean };
  /** For the replay of a conflict: its failure. The handler runs only if the key is no longer that one. */
  conflict?: Failure;
  /** For a message that came early: when its wait began, and whether it has become a ticket over it. */
  waited?: { since: number; overdue: boolean };
  /** For a compensation: why the message was given up. */
  cause?: ErrorReport;
}
