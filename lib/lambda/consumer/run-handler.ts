import type { Context as LambdaContext } from 'aws-lambda';
import type { Log } from '../../aws/log.ts';
import { digest } from '../../core/digest.ts';
import { blameless } from '../../core/errors.ts';
import { RUN_LINK, type RunLink } from '../../core/run-link.ts';
import type { CompensationContext, Context } from './context.ts';
import { messageFields } from './log-event.ts';
import { joinRun, type RunScope, runInScope } from './run-scope.ts';
import { openTx, type Tx, type TxListeners } from './tx.ts';
import { throughMiddleware } from './user-middleware.ts';
import { StoreFailure, type Work } from './work.ts';

/** The handler did not settle after its signal fired. */
export class Overrun extends Error {
  override name = 'Overrun';
}

/** Runs `handle` or `compensate` inside the user's own middleware, and collects its writes. */
export async function runHandler(work: Work, lambdaContext: LambdaContext): Promise<undefined> {
  const { invocation, job, budget } = work;
  const first = budget.attempts.length === 1;
  const at = budget.attempts.at(-1)?.at ?? invocation.stores.clock.now();
  work.run = { phase: job.purpose, attempt: budget.spent + 1, first, at, milliseconds: 0 };
  if (invocation.probe) invocation.probe.left[first ? 'untried' : 'tried']--;

  const { group, stores } = invocation;
  const log = stores.log.with({ ...messageFields(group.group, job.envelope, job.key), attempt: work.run.attempt });
  const { scope, ...listeners } = watchStrays(work, log);
  const { tx, close, outboxWrites } = openTx(group, job.envelope, stores, listeners);
  const running = runInScope(scope, () =>
    callInMiddleware(
      work,
      contextOf(work, tx, log, { join: joinRun, onLateWrite: listeners.onLateWrite }),
      lambdaContext,
    ),
  );
  try {
    if ((await Promise.race([running, invocation.deadline.overrun])) === 'overrun') {
      invocation.overrun = true;
      throw new Overrun(
        `The handler ignored its signal, and was still running at the timeout of ${invocation.group.function.timeout} s.`,
      );
    }
  } finally {
    work.collected = close();
    work.reads = scope.reads ?? [];
    scope.reads = undefined;
    work.run.milliseconds = invocation.stores.clock.now() - at;
  }
  const outbox = await outboxWrites().catch((error) => {
    throw new StoreFailure(error);
  });
  work.collected.push(...outbox);
}

/** What becomes of the failures that nobody awaits. It can outlive the run, and so holds as little as it can. */
function watchStrays({ invocation: { incomplete }, spoiled, past }: Work, log: Log): TxListeners & { scope: RunScope } {
  const stray =
    (what: string) =>
    (error: unknown): true => {
      log.error(what, { error });
      spoiled.abort(error);
      incomplete.report(past, error);
      return true;
    };
  return {
    scope: { calls: new Set(), reads: [], onRejection: stray('A promise failed that nobody awaited') },
    onLateWrite: stray('A write came too late for its commit'),
    onRefusal: (error) => spoiled.abort(error),
  };
}

function callInMiddleware(work: Work, context: Omit<Context, 'lambda'>, lambdaContext: LambdaContext): Promise<void> {
  const { consumer, group, refusal } = work.invocation;
  if (refusal) throw refusal;
  const middleware = consumer.options.middleware?.message ?? [];
  if (middleware.length === 0) return call(work, work.payload, context, lambdaContext);
  const event = { ...context, payload: work.payload };
  return throughMiddleware(group.file, middleware, [event, lambdaContext], ({ payload, ...changed }, lambda) =>
    call(work, payload, changed, lambda),
  );
}

async function call(
  { route, job, invocation }: Work,
  payload: unknown,
  context: Omit<Context, 'lambda'>,
  lambda: LambdaContext,
): Promise<void> {
  if (!route) throw new Error(`${invocation.group.file} has no route for the tag "${job.envelope.tag}".`);
  // Not enumerable, since it can hold secrets and a handler may log its context.
  const withLambda = (fields: object): object => Object.defineProperty(fields, 'lambda', { value: lambda });
  if (job.purpose === 'handle') await route.handle(payload, withLambda(context) as Context);
  else if (route.compensate)
    await route.compensate(payload, withLambda({ ...context, error: job.cause }) as CompensationContext);
  else throw new Error(`${invocation.group.file} no longer has a compensate for the tag "${job.envelope.tag}".`);
}

function contextOf(
  { invocation, job, budget, message }: Work,
  tx: Tx,
  log: Log,
  link: RunLink,
): Omit<Context, 'lambda'> & { [RUN_LINK]: RunLink } {
  const { group, stores, platform } = invocation;
  const { key, envelope } = job;
  const attempt = budget.spent + 1;
  // A service that saw the handler's key must not take the compensation for a repeat of that call.
  const scope = job.purpose === 'handle' ? [] : [job.purpose];
  return {
    [RUN_LINK]: link,
    tx,
    tables: Object.fromEntries(Object.entries(group.tables).map(([name, table]) => [name, table.name])),
    db: invocation.db,
    group: group.group,
    key,
    idempotencyKey: digest(group.group, envelope.topic, envelope.tag, key, ...scope),
    attempt,
    message,
    now: () => stores.clock.now(),
    log,
    signal: invocation.deadline.signal,
    async secret(name) {
      const id = group.function.secrets[name];
      if (id === undefined)
        throw blameless(new Error(`${group.file}: secret("${name}") is not declared. Add it to secrets.`));
      return joinRun(platform.readSecret(id));
    },
  };
}
