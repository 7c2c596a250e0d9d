import { setMaxListeners } from 'node:events';
import { causesOf } from '../../core/error-chain.ts';
import { handlersMistake } from '../../core/errors.ts';
import type { KeyedJob } from '../../core/job.ts';
import { linkOf, RUN_LINK } from '../../core/run-link.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Context } from './context.ts';
import type { BatchEntry, Route } from './definition.ts';
import { failCurrentStep } from './inside-step.ts';
import { awaitCalls, joinRun, type RunScope, runInScope } from './run-scope.ts';

/** The messages that are to share a call: at first all of a route, and after a failure the parts of that call. */
export interface Party {
  route: Route;
  isPart: boolean;
  /** A call has succeeded beside one that this is a part of. */
  proven: boolean;
}

/** One run of a message, waiting inside its middleware for its call. */
export interface Member {
  job: KeyedJob;
  party: Party;
  /** Only in an ordered group. */
  orderKey?: string;
  /** It has a step's stored result. If that step was a bulk call, no other message may ride on it. */
  alone: boolean;
  payload: unknown;
  context: Context;
  scope: RunScope;
  /** Its call begins, with this many messages. */
  begin(size: number): void;
  succeed(): void;
  /** Ends the run, and discards its writes. With a party, the message runs again in that one. */
  fail(error: unknown, again?: Party): void;
}

/** An error that does not show which of these messages is at fault. Their runs are still open. */
export interface Suspicion {
  error: unknown;
  members: Member[];
}

export interface CallResult {
  succeeded: boolean;
  suspicions: Suspicion[];
}

interface Thrown {
  error: unknown;
}

/** Calls `handleBatch` once, and ends the runs of the members that succeeded or failed on their own. */
export async function callBatch(
  { group, stores }: { group: GroupTopology; stores: Stores },
  route: Route,
  members: Member[],
): Promise<CallResult> {
  const failed = new Map<Member, Thrown>();
  const discarded = new AbortController();
  let thrown: Thrown | undefined;
  let returned = false;
  const scope: RunScope = {
    calls: new Set(),
    reads: [],
    messages: members.length,
    onRejection(error) {
      if (returned) for (const member of members) member.scope.onRejection(error);
      else stores.log.error('A promise failed that nobody awaited', { group: group.group, error });
      thrown ??= { error };
      return true;
    },
  };

  const signalFor = alsoAbortedBy(discarded.signal);
  const batch = members.map((member): BatchEntry => {
    const { context, payload } = member;
    const link = { ...linkOf(context), hasFailed: () => failed.has(member) };
    const fail = (error: unknown = new Error('handleBatch called fail() with no error.')): void => {
      // The run has gone on to its commit, which this stops or makes incomplete.
      if (returned) member.scope.onRejection(error);
      if (!failed.has(member)) failed.set(member, { error });
      failCurrentStep(error);
    };
    return Object.assign(context, { payload, fail, signal: signalFor(context.signal), [RUN_LINK]: link });
  });
  try {
    await runInScope(scope, async () => awaitResult(group.file, await route.handleBatch?.(withJoinedLoops(batch))));
  } catch (error) {
    thrown = { error };
    // The parts must not overlap what this call still has under way.
    await awaitCalls(scope);
  }
  const { reads = [] } = scope;
  scope.reads = undefined;
  const suspicions = endOwnFailures(failed);
  const open = members.filter((member) => !failed.has(member));
  if (thrown) {
    discarded.abort(new DOMException('This call of handleBatch has thrown, and was discarded.', 'AbortError'));
    // It may have thrown because of the entries that it failed, so even one that is left has not failed alone.
    return {
      succeeded: false,
      suspicions: open.length > 0 ? [...suspicions, { ...thrown, members: open }] : suspicions,
    };
  }

  returned = true;
  for (const member of open) {
    const own = member.scope.reads;
    if (own) member.scope.reads = own.length > 0 ? [...own, ...reads] : reads;
    member.succeed();
  }
  return { succeeded: open.length > 0, suspicions };
}

/** A `catch` that hands a bulk write's one error to each entry says no more than a throw does. */
function endOwnFailures(failed: Map<Member, Thrown>): Suspicion[] {
  const byCause = new Map<unknown, Suspicion>();
  for (const [member, { error }] of failed) {
    const cause = causesOf(error).at(-1);
    const suspicion = byCause.get(cause) ?? { error, members: [] };
    byCause.set(cause, suspicion);
    suspicion.members.push(member);
  }
  const all = [...byCause.values()];
  for (const { error, members } of all) if (members.length === 1) members[0]?.fail(error);
  return all.filter(({ members }) => members.length > 1);
}

function alsoAbortedBy(other: AbortSignal): (signal: AbortSignal) => AbortSignal {
  const combined = new Map<AbortSignal, AbortSignal>();
  return (signal) => {
    const both = combined.get(signal) ?? AbortSignal.any([signal, other]);
    combined.set(signal, both);
    setMaxListeners(0, both);
    return both;
  };
}

/**
 * `Promise.all(batch.map(async …))` throws at the first failure, while the other entries are still at work. So the call
 * waits for each promise that a loop over its batch makes.
 */
function withJoinedLoops(batch: BatchEntry[]): BatchEntry[] {
  for (const loop of ['map', 'flatMap', 'forEach'] as const) {
    const value = (visit: (...args: unknown[]) => unknown, self?: unknown): unknown =>
      Reflect.apply(Array.prototype[loop], batch, [
        (...args: unknown[]) => {
          const result = visit.apply(self, args);
          return result instanceof Promise ? joinRun(result) : result;
        },
      ]);
    Object.defineProperty(batch, loop, { value });
  }
  return batch;
}

/** Habits from elsewhere would make failed messages count as handled. */
async function awaitResult(file: string, result: unknown): Promise<void> {
  if (Array.isArray(result)) {
    for (const settled of await Promise.allSettled(result)) {
      // An element may itself come from `Promise.allSettled`.
      const outcome = settled.status === 'fulfilled' ? Object(settled.value) : settled;
      if (outcome.status === 'rejected' && 'reason' in outcome) throw outcome.reason;
    }
  } else if (Object(result).batchItemFailures?.length > 0) {
    throw handlersMistake(
      new Error(`${file}: handleBatch returned batchItemFailures. Call fail(error) on each entry that failed instead.`),
    );
  }
}
