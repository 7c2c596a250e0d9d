import { AsyncLocalStorage } from 'node:async_hooks';
import { InputError } from '../core/errors.ts';
import { type Destination, divertClients } from './aws/divert-clients.ts';
import { startHttpServer } from './aws/http-server.ts';
import { inProcessHandler } from './aws/in-process.ts';
import { explainingLacks } from './aws/lacks.ts';
import { replyingErrors, type Serve } from './aws/service.ts';
import { variablesFor } from './aws/variables.ts';
import { setVariables } from './environment.ts';

interface LocalRun extends Destination {
  /** The run's embedded AWS, once it has started. */
  serve?: Serve;
}

const callingRun = new AsyncLocalStorage<LocalRun>();
const localRuns: LocalRun[] = [];
let realRuns = 0;
let restoreVariables = (): void => {};

/** A callback can lose its async context, and must not get out that way. */
const currentRun = (): LocalRun | undefined => callingRun.getStore() ?? localRuns.at(-1);

/**
 * Runs code that loads and runs users' handlers. Unless `realAws` is set, the AWS clients that they make for themselves
 * reach only the run's embedded AWS. SDK clients are diverted. What that cannot find, such as a bundled copy of the
 * SDK or a child process, is led there by the variables.
 */
export async function stayLocal<Result>(
  { realAws }: { realAws?: boolean },
  code: () => Promise<Result>,
): Promise<Result> {
  if (realAws) {
    refuseOverlap(localRuns.length);
    realRuns++;
    return code().finally(() => realRuns--);
  }
  const answer: Serve = explainingLacks(() => run.serve);
  const server = await startHttpServer(replyingErrors(answer), 0);
  const run: LocalRun = { endpoint: server.endpoint, requestHandler: inProcessHandler(answer) };
  localRuns.push(run);
  try {
    refuseOverlap(realRuns);
    pointVariables();
    divertClients(currentRun);
    return await callingRun.run(run, code);
  } finally {
    localRuns.splice(localRuns.indexOf(run), 1);
    pointVariables();
    await server.stop();
  }
}

/** Gives the calling run its embedded AWS. It does nothing outside `stayLocal`. */
export function serveOwnClients(serve: Serve): void {
  const run = callingRun.getStore();
  if (!run) return;
  run.serve = serve;
  // The handlers are loaded by now, and may have brought another version of the SDK.
  divertClients(currentRun);
}

function refuseOverlap(others: number): void {
  if (others === 0) return;
  throw new InputError("A run with realAws and one without cannot overlap, since they share the process's variables.");
}

function pointVariables(): void {
  restoreVariables();
  const latest = localRuns.at(-1);
  restoreVariables = latest ? setVariables(variablesFor(latest.endpoint)) : () => {};
}
