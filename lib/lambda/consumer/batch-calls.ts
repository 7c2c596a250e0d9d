import { causeOf } from '../../core/after-failure.ts';
import { blamesService, splitOf } from '../../core/split-call.ts';
import { callBatch, type Member, type Party } from './call-batch.ts';
import type { Instance } from './invocation.ts';

interface BatchCall {
  party: Party;
  members: Member[];
}

/** Makes the calls of `handleBatch` for the messages that have gathered, and splits those that throw. */
export async function runCalls(instance: Instance, gathered: Member[]): Promise<void> {
  const { workingRoutes } = instance;
  const calls = intoCalls(gathered).map((call) => ({
    ...call,
    workedBefore: workingRoutes.has(call.party.route),
    result: callBatch(instance, call.party.route, call.members),
  }));
  const judging = calls.map(async ({ party, members, workedBefore, result }) => {
    const failure = await result;
    const { route } = party;
    if (!failure) return void workingRoutes.add(route);

    const cause = causeOf(failure.error, false);
    const others = calls.filter((other) => other.party.route === route).map((other) => other.result);
    const proven = party.proven || (blamesService(cause) && (await Promise.all(others)).includes(undefined));
    if (blamesService(cause) && !proven) workingRoutes.delete(route);
    const jobs = members.map(({ job }) => job);
    const split = splitOf({
      jobs,
      cause,
      isPart: party.isPart,
      serviceWorks: proven || (workedBefore && !party.isPart),
    });
    const parts: [Party, Party] = [
      { route, isPart: true, proven },
      { route, isPart: true, proven },
    ];
    const { open } = failure;
    const chosen = split === 'try-one' ? Math.floor(Math.random() * open.length) : undefined;
    for (const [at, member] of open.entries()) {
      const inFirst = chosen === undefined ? at < open.length / 2 : at === chosen;
      member.fail(failure.error, split === 'fail' ? undefined : parts[inFirst ? 0 : 1]);
    }
  });
  await Promise.all(judging);
}

/** Oldest first. A replayed ticket can meet a live message of its order key, which then gets another call. */
function intoCalls(gathered: Member[]): BatchCall[] {
  const calls: BatchCall[] = [];
  for (const member of gathered.toSorted((a, b) => a.job.envelope.bornAt - b.job.envelope.bornAt)) {
    const { party, orderKey } = member;
    const fits = (call: BatchCall): boolean =>
      (party.isPart ? call.party === party : !call.party.isPart && call.party.route === party.route) &&
      (orderKey === undefined || call.members.every((other) => other.orderKey !== orderKey));
    const call = calls.find(fits);
    if (call) call.members.push(member);
    else calls.push({ party, members: [member] });
  }
  return calls;
}
