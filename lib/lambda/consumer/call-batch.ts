import { handlersMistake } from '../../core/errors.ts';
import type { KeyedJob } from '../../core/job.ts';
import { RUN_LINK, type RunLink } from '../../core/run-link.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Context } from './context.ts';
import type { BatchEntry, Route } from './definition.ts';
import { failCurrentStep } from './inside-step.ts';
import { awaitCalls, type RunScope, runInScope } from './run-scope.ts';

/** The messages that are to share a call: at first all of a route, and after a throw the parts of that call. */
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
  payload: unknown;
  context: Context;
  scope: RunScope;
  /** Its call begins, with this many messages. */
  begin(size: number): void;
  succeed(): void;
  /** Ends the run, and discards its writes. With a party, the message runs again in that one. */
  fail(error: unknown, again?: Party): void;
}

interface Thrown {
  error: unknown;
}

/** Calls `handleBatch` once, and ends the members' runs. If it throws, those that it did not `fail` are left open. */
export async function callBatch(
  { group, stores }: { group: GroupTopology; stores: Stores },
  route: Route,
  members: Member[],
): Promise<(Thrown & { open: Member[] }) | undefined> {
  const failed = new Map<Member, Thrown>();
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

  const batch = members.map((member): BatchEntry => {
    const { context, payload } = member;
    const link = (context as { [RUN_LINK]?: RunLink })[RUN_LINK];
    const fail = (error: unknown = new Error('handleBatch called fail() with no error.')): void => {
      // The run has gone on to its commit, which this stops or makes incomplete.
      if (returned) member.scope.onRejection(error);
      if (!failed.has(member)) failed.set(member, { error });
      failCurrentStep(error);
    };
    member.begin(members.length);
    return Object.assign(context, { payload, fail, [RUN_LINK]: { ...link, hasFailed: () => failed.has(member) } });
  });
  try {
    await runInScope(scope, async () => awaitResult(group.file, await route.handleBatch?.(batch)));
  } catch (error) {
    thrown = { error };
    // The parts must not overlap a SQL transaction or a step of this call.
    await awaitCalls(scope);
  }
  const { reads = [] } = scope;
  scope.reads = undefined;
  for (const [member, { error }] of failed) member.fail(error);
  const open = members.filter((member) => !failed.has(member));
  if (thrown) return { ...thrown, open };

  returned = true;
  for (const member of open) {
    const own = member.scope.reads;
    if (own) member.scope.reads = own.length > 0 ? [...own, ...reads] : reads;
    member.succeed();
  }
  return undefined;
}

/** Two habits from elsewhere would make failed messages count as handled. */
async function awaitResult(file: string, result: unknown): Promise<void> {
  if (Array.isArray(result)) await Promise.all(result);
  else if (Object(result).batchItemFailures?.length > 0) {
    throw handlersMistake(
      new Error(`${file}: handleBatch returned batchItemFailures. Call fail(error) on each entry that failed instead.`),
    );
  }
}
