import pLimit from 'p-limit';
import { causeOf } from '../../core/after-failure.ts';
import { blamesService, splitOf } from '../../core/split-call.ts';
import { type CallResult, callBatch, type Member, type Party, type Suspicion } from './call-batch.ts';
import type { Deadline } from './deadline.ts';
import type { Route } from './definition.ts';
import type { Instance } from './invocation.ts';

interface BatchCall {
  party: Party;
  members: Member[];
}

/** A service that takes bulk writes and fails them all must not get a call for each message at once. */
const PARTS_AT_ONCE = 8;

/** Makes an invocation's calls of `handleBatch` for the messages that have gathered, and splits those that fail. */
export function createBatchCalls(instance: Instance, deadline: Deadline): (gathered: Member[]) => void {
  const { workingRoutes } = instance;
  const inTurn = pLimit(PARTS_AT_ONCE);

  async function make({ party, members }: BatchCall): Promise<CallResult> {
    for (const member of members) member.begin(members.length);
    if (!deadline.signal.aborted) return callBatch(instance, party.route, members);
    for (const member of members) member.fail(deadline.signal.reason);
    return { succeeded: false, suspicions: [] };
  }

  async function runCalls(route: Route, calls: BatchCall[]): Promise<void> {
    const workedBefore = workingRoutes.has(route);
    const started = calls.map((call) => ({ call, result: call.party.isPart ? inTurn(make, call) : make(call) }));
    const anySucceeds = Promise.all(started.map(({ result }) => result)).then((all) =>
      all.some((one) => one.succeeded),
    );
    const judging = started.map(async ({ call, result }) => {
      const { succeeded, suspicions } = await result;
      if (succeeded) workingRoutes.add(route);
      for (const suspicion of suspicions) {
        const isOutage = blamesService(causeOf(suspicion.error, false));
        const proven = call.party.proven || (isOutage && (await anySucceeds));
        if (isOutage && !proven) workingRoutes.delete(route);
        split(call, suspicion, proven, workedBefore);
      }
    });
    await Promise.all(judging);
  }

  return (gathered) => {
    const oldestFirst = gathered.toSorted((a, b) => a.job.envelope.bornAt - b.job.envelope.bornAt);
    for (const [route, members] of grouped(oldestFirst, ({ party }) => party.route))
      void runCalls(route, intoCalls(members));
  };
}

function split(call: BatchCall, { error, members }: Suspicion, proven: boolean, workedBefore: boolean): void {
  const { route, isPart } = call.party;
  const jobs = call.members.map(({ job }) => job);
  const how = splitOf({
    jobs,
    cause: causeOf(error, false),
    isPart,
    serviceWorks: proven || (workedBefore && !isPart),
  });
  const [first, second] = [
    { route, isPart: true, proven },
    { route, isPart: true, proven },
  ];
  const chosen = how === 'try-one' ? Math.floor(Math.random() * members.length) : undefined;
  for (const [at, member] of members.entries()) {
    const inFirst = chosen === undefined ? at < members.length / 2 : at === chosen;
    member.fail(error, how === 'fail' ? undefined : inFirst ? first : second);
  }
}

function intoCalls(ofOneRoute: Member[]): BatchCall[] {
  const places = new Map<string, number>();
  const callOf = (member: Member): unknown => {
    const { alone, party, orderKey } = member;
    if (alone || party.isPart) return alone ? member : party;
    if (orderKey === undefined) return 0;
    // A replayed ticket can meet a live message of its order key, which then gets another call.
    const place = places.get(orderKey) ?? 0;
    places.set(orderKey, place + 1);
    return place;
  };
  return [...grouped(ofOneRoute, callOf).values()].map((members) => ({ party: members[0].party, members }));
}

/** `Map.groupBy`, which Node 20 lacks. */
function grouped<Key>(members: Member[], keyOf: (member: Member) => Key): Map<Key, [Member, ...Member[]]> {
  const groups = new Map<Key, [Member, ...Member[]]>();
  for (const member of members) {
    const key = keyOf(member);
    if (!groups.get(key)?.push(member)) groups.set(key, [member]);
  }
  return groups;
}
