import type { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import type { Context } from 'aws-lambda';
import type { Platform } from '../../aws/platform.ts';
import type { ProbeResult } from '../../core/probe.ts';
import type { GroupQueues } from '../../store/group-queues.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { BodyBudget } from './body-budget.ts';
import type { Commit } from './committer.ts';
import type { Deadline } from './deadline.ts';
import type { Consumer } from './definition.ts';
import type { Observer } from './events.ts';
import type { GroupWatch } from './group-watch.ts';
import type { IncompleteTickets, PastRun } from './incomplete-tickets.ts';
import type { InItemTurns } from './item-turns.ts';
import type { MarkerCache } from './marker-cache.ts';
import type { ConsumerMetrics } from './metrics.ts';

/** What one instance of a consumer function keeps between invocations. */
export interface Instance {
  consumer: Consumer;
  group: GroupTopology;
  platform: Platform;
  stores: Stores;
  queues: GroupQueues;
  db: DynamoDBDocumentClient;
  markers: MarkerCache;
  watch: GroupWatch;
  metrics: ConsumerMetrics;
  observe: Observer;
  incomplete: IncompleteTickets;
}

/** What the messages of one batch share. */
export interface Invocation extends Instance {
  lambdaContext: Context;
  deadline: Deadline;
  commit: Commit;
  /** The latest work on each key. Copies in one batch take turns, so the second finds the first one's result. */
  keyTurns: Map<string, Promise<unknown>>;
  inItemTurns: InItemTurns;
  bodyBudget: BodyBudget;
  /** The runs that got as far as their commit. */
  commits: Set<PastRun>;
  /** Invocation middleware kept the handlers from running, so each run fails with this. */
  refusal?: Error;
  /** Nothing else is running, so a crash can be blamed on the message that is. */
  alone: boolean;
  /** A handler ignored its deadline and is still running. */
  overrun: boolean;
  /** Present when the supervisor is probing an open breaker. */
  probe?: ProbeResult;
}
