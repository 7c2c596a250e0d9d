import { startConsole } from '../console/server.ts';
import { systemClock } from '../core/clock.ts';
import { InputError } from '../core/errors.ts';
import { announceRun } from '../local/announce-run.ts';
import { type BrokerAddresses, connectionAt, describeAddresses } from '../local/broker-addresses.ts';
import { createDebuggableClock } from '../local/debugger-pauses.ts';
import { contestedVariables } from '../local/environment.ts';
import { inBrokerOrder } from '../local/journal.ts';
import { type LiveRun, startLiveRun } from '../local/live-run.ts';
import { type LocalProject, prepareLocally } from '../local/local-project.ts';
import { readTables } from '../local/pipeline-contents.ts';
import { isIdle, runInRealTime } from '../local/pipeline-run.ts';
import { type FinishedRun, startRecording } from '../local/run-report.ts';
import { stayLocal } from '../local/stay-local.ts';
import { CONSUMERS_FOLDER, loadProject } from '../project/project.ts';
import { localLog, withOutputAsLog } from './local-log.ts';
import { printRun } from './print-run.ts';
import { reloadOnChange } from './reload.ts';
import { interruption } from './run-program.ts';
import { note, safe, table } from './terminal.ts';

interface DevOptions extends BrokerAddresses {
  brokerPort?: number;
  untilIdle?: boolean;
  json?: boolean;
  stage?: string;
  port?: number;
  realAws?: boolean;
}

/** Gives a producer that is started beside `dev` the time to send. */
const IDLE_MS = 5_000;

export async function runDev(files: string[], options: DevOptions): Promise<void> {
  const run = await withOutputAsLog(() => stayLocal(options, () => serve(files, options)));
  if (run) printRun(run, options.json);
}

async function serve(files: string[], options: DevOptions): Promise<FinishedRun | undefined> {
  const loaded = await loadProject({ files: files.length > 0 ? files : undefined });
  if (loaded.consumers.length === 0) throw new InputError(`${CONSUMERS_FOLDER} is empty. Run "splashdown add".`);
  const project = await prepareLocally(loaded, options.stage);
  let live: LiveRun | undefined;
  const clock = createDebuggableClock(() => live?.pipeline.embedded.lambda.isBusy() ?? false);
  // Only a run that ends in a report remembers every message.
  const recorder = options.untilIdle || options.json ? startRecording(project.topology, clock) : undefined;
  const write = localLog({ deliveries: true });
  const broker = { connection: connectionAt(options), brokerPort: options.brokerPort };
  live = await startLiveRun(project, { ...recorder?.hooks, ...broker, clock, write });
  // Whatever ends the run, the bridge must give its locks back, or the next run would find them.
  return operate(project, live, recorder, options).finally(live.stop);
}

async function operate(
  project: LocalProject,
  live: LiveRun,
  recorder: ReturnType<typeof startRecording> | undefined,
  options: DevOptions,
): Promise<FinishedRun | undefined> {
  const idle = new AbortController();
  const stop = AbortSignal.any([interruption(), idle.signal]);
  const { pipeline } = live;
  const { stage } = pipeline;
  const rowsBefore = await readTables(stage);
  const operatorConsole = await startConsole(stage, options);
  const withdraw = announceRun(project.root, stage);
  reloadOnChange(project, live, () => announceRun(project.root, stage));
  process.on('unhandledRejection', (error) =>
    stage.stores.log.error('A promise failed that nobody awaited', { error }),
  );

  greet(live, operatorConsole.url, options);
  try {
    const watching =
      options.untilIdle && untilIdle(live, () => recorder?.journal.steps.length, stop).then(() => idle.abort());
    await Promise.all([runInRealTime(pipeline, stop), watching]);
    recorder?.journal.entries.sort(inBrokerOrder);
    return await recorder?.finish(pipeline, rowsBefore, await isIdle(pipeline));
  } finally {
    withdraw();
    await operatorConsole.stop();
  }
}

async function untilIdle(live: LiveRun, progress: () => unknown, stop: AbortSignal): Promise<void> {
  let busy = { at: systemClock.now(), progress: progress() };
  while (!stop.aborted) {
    await systemClock.sleep(250, stop);
    if (progress() !== busy.progress) busy = { at: systemClock.now(), progress: progress() };
    // The broker is asked on both sides of the look at the pipeline, since messages pass both ways between them.
    const quiet = systemClock.now() - busy.at >= IDLE_MS;
    if (quiet && (await live.isBrokerEmpty()) && (await isIdle(live.pipeline)) && (await live.isBrokerEmpty())) return;
  }
}

function greet(
  { pipeline, connection }: LiveRun,
  consoleUrl: string,
  { broker, nameServer, realAws }: DevOptions,
): void {
  const { topology } = pipeline.stage;
  const kind = broker || nameServer ? 'what is taken from it is kept only until dev ends' : 'embedded';
  const facts = [
    ['Groups', topology.groups.map(({ group }) => group).join(', ')],
    ['Broker', `${describeAddresses(connection)} (${kind})`],
    ['AWS', realAws ? "embedded, but handlers' own clients reach the shell's account" : 'embedded'],
    ['Console', consoleUrl],
  ];
  note(table([], facts));
  for (const name of contestedVariables(topology)) {
    note(safe(`Groups set ${name} differently, but here they share one process. Run them one at a time.`));
  }
  note('Ready. "splashdown send" publishes a message, and Ctrl-C stops.');
}
