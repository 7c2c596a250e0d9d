import type { Context as LambdaContext } from 'aws-lambda';
import { reportError } from '../../core/error-report.ts';
import { OwnTrouble } from '../../core/errors.ts';
import type { Member, Party } from './call-batch.ts';
import type { PastRun } from './incomplete-tickets.ts';
import { readContents } from './read-payload.ts';
import { type Call, type Effects, runHandler } from './run-handler.ts';
import { currentScope, type RunScope } from './run-scope.ts';

/** The time ran out before the message could fail alone, so the search for the one at fault goes on in a later delivery. */
export class SharedFailure extends OwnTrouble {
  override name = 'SharedFailure';
  /** How many messages may run beside each other then. */
  readonly company: number;

  constructor(size: number, cause: unknown) {
    const what =
      size > 1 ? `A call of handleBatch with ${size} messages failed` : 'It ran alone after a wait for others';
    super(`${what}, and the function's time ran out: ${reportError(cause).message}`, { cause });
    this.company = Math.ceil(size / 2);
  }
}

/** Runs a message under its claim: once, or with `handleBatch` once for each call that it is in. */
export function runRoute(call: Call, lambdaContext: LambdaContext): Promise<Effects> {
  const { route, job, invocation } = call;
  return route?.handleBatch && job.purpose === 'handle'
    ? runInBatch(call, lambdaContext, { route, isPart: false, proven: false })
    : invocation.gathering.aside(runHandler(call, lambdaContext));
}

async function runInBatch(call: Call, lambdaContext: LambdaContext, party: Party): Promise<Effects> {
  const { invocation, job } = call;
  const { gathering, deadline, group, stores } = invocation;
  // What a discarded call does late must not be taken for a part of the commit that follows.
  const past: PastRun = { ...call.past, commitTokens: [] };
  let size = 0;
  let waited = false;
  let again: Party | undefined;

  const handle: Call['handle'] = (payload, context) =>
    gathering.aside(
      new Promise<void>((succeed, reject) => {
        const arrivedAt = stores.clock.now();
        const member: Member = {
          job,
          party,
          orderKey: group.ordered ? job.envelope.orderKey : undefined,
          alone: Boolean(call.steps?.hasResults()),
          payload,
          context,
          scope: currentScope() as RunScope,
          begin(callSize) {
            size = callSize;
            waited = stores.clock.now() - arrivedAt > deadline.slackMs;
          },
          succeed,
          fail(error, next) {
            again = next;
            reject(error);
          },
        };
        gathering.add(member);
      }),
    );

  try {
    const effects = await runHandler({ ...call, past, handle }, lambdaContext);
    past.commitTokens = call.past.commitTokens;
    return effects;
  } catch (error) {
    const timedOutInCompany = deadline.signal.aborted && (size > 1 || party.isPart || waited);
    if (timedOutInCompany || (again && !deadline.hasTime())) throw new SharedFailure(Math.max(size, 1), error);
    if (!again) throw error;
    return runInBatch(await withFreshPayload(call), lambdaContext, again);
  }
}

/** The call that threw may have changed the payload. */
async function withFreshPayload(call: Call): Promise<Call> {
  const contents = await readContents(call.invocation, call.job.envelope).catch((error) => ({
    unreadable: reportError(error),
  }));
  if ('unreadable' in contents)
    throw new OwnTrouble(`The body could not be read again: ${contents.unreadable.message}`);
  return { ...call, payload: contents.payload, message: contents.message };
}
