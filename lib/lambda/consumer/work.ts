import type { MiddlewareObj } from '@middy/core';
import type { Budget } from '../../core/attempts.ts';
import type { Early } from '../../core/held.ts';
import type { Marker } from '../../core/marker.ts';
import type { KeyedJob } from '../../core/next-marker.ts';
import type { Message } from './context.ts';
import type { Route } from './definition.ts';
import type { Outcome, Run } from './events.ts';
import type { PastRun } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';
import type { ItemRead } from './item-reads.ts';
import type { Collected } from './tx.ts';

/** One message on its way through the steps, which fill in the optional parts. */
export interface Work {
  invocation: Invocation;
  job: KeyedJob;
  /** Undefined for a tag that this consumer does not know. */
  route: Route | undefined;
  payload: unknown;
  message: Message;
  /** The marker as last seen: the condition of the next write. */
  marker?: Marker;
  claimed: boolean;
  budget: Budget;
  run?: Run;
  collected: Collected[];
  /** The entities that were moved ahead of the commit. */
  moved: string[];
  /** What the handler read through `db`. */
  reads: ItemRead[];
  /** Aborted when `tx` refuses a write or is used late, or an unawaited promise fails. It stops a commit not yet sent. */
  spoiled: AbortController;
  /** Of each marker that it tried to commit. */
  commitTokens: string[];
  past: PastRun;
  /** Says that the steps are over. */
  end(): void;
}

export function startWork(
  invocation: Invocation,
  job: KeyedJob,
  { route, payload, message }: Pick<Work, 'route' | 'payload' | 'message'>,
): Work {
  const commitTokens: string[] = [];
  let end = (): void => {};
  const ended = new Promise<string[]>((resolve) => {
    end = () => resolve(commitTokens);
  });
  return {
    invocation,
    job,
    route,
    payload,
    message,
    claimed: false,
    budget: { spent: 0, attempts: [] },
    collected: [],
    moved: [],
    reads: [],
    spoiled: new AbortController(),
    commitTokens,
    past: { envelope: job.envelope, markerKey: job.markerKey, commitTokens: ended },
    end,
  };
}

/** The message may have crashed the function, so it must wait until it can run alone. */
export interface Suspect {
  outcome: 'suspect';
  crashes: number;
}

/** Another writer changed the item between the handler's read and its commit. */
export interface LostRace {
  outcome: 'lost-race';
  /** The items that the rerun should have to itself. */
  entities: string[];
}

export type StepResult = Outcome | Suspect | LostRace | { outcome: 'early'; early: Early };

export type Step = MiddlewareObj<Work, StepResult, unknown>;

/** Splashdown's own write failed. That is never the message's fault, so it is not recorded as its failure. */
export class StoreFailure extends Error {
  override name = 'StoreFailure';

  constructor(cause: unknown) {
    super(`The commit could not be stored: ${(cause as Error).message}`, { cause });
  }
}
