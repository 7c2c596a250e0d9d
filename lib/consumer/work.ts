import type { MiddlewareObj } from '@middy/core';
import type { Budget } from '../core/attempts.ts';
import type { Early } from '../core/held.ts';
import type { Marker } from '../core/marker.ts';
import type { KeyedJob } from '../core/next-marker.ts';
import type { Route } from './definition.ts';
import type { Outcome, Run } from './events.ts';
import type { Invocation } from './invocation.ts';
import type { Collected } from './tx.ts';

/** One message on its way through the steps, which fill in the optional parts. */
export interface Work {
  invocation: Invocation;
  job: KeyedJob;
  /** Undefined for a tag that this consumer does not know. */
  route: Route | undefined;
  payload: unknown;
  /** The marker as last seen: the condition of the next write. */
  marker?: Marker;
  claimed: boolean;
  budget: Budget;
  run?: Run;
  collected: Collected[];
  /** The entities that were moved ahead of the commit. */
  moved: string[];
}

/** The message may have crashed the function, so it must wait until it can run alone. */
export interface Suspect {
  outcome: 'suspect';
  crashes: number;
}

export type StepResult = Outcome | Suspect | { outcome: 'early'; early: Early };

export type Step = MiddlewareObj<Work, StepResult, unknown>;

/** Splashdown's own write failed. That is never the message's fault, so it is not recorded as its failure. */
export class StoreFailure extends Error {
  override name = 'StoreFailure';

  constructor(cause: unknown) {
    super(`The commit could not be stored: ${(cause as Error).message}`, { cause });
  }
}
