import { inspect } from 'node:util';
import { type Command, CommanderError } from 'commander';
import { reportError } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import { noteColors, safeLines } from './terminal.ts';

/**
 * Runs a command line, and ends the process when its action returns: a user's consumer may have left a pool open.
 * An action reports a failure by setting `process.exitCode` to 1.
 */
export async function runProgram(program: Command, define: (program: Command) => void): Promise<never> {
  // Otherwise every command on Node 20 starts with the SDK's ten lines about its future releases.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  for (const stream of [process.stdout, process.stderr]) stream.on('error', endIfReaderLeft);
  process.on('uncaughtException', (error) => process.exit(explain(error)));

  // Set first, because subcommands copy them when they are made.
  program
    .exitOverride()
    .showHelpAfterError('Add --help for the options and examples.')
    .configureOutput({ outputError: (text, write) => write(safeLines(text)) });
  define(program);
  refuseRepeatedOptions(program);
  await program.parseAsync().catch((error: unknown) => {
    process.exitCode = explain(error);
  });
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  return process.exit();
}

/** Commander keeps the last value, so `--topic A --topic B` would silently leave out A. */
function refuseRepeatedOptions(command: Command): void {
  for (const option of command.options.filter(({ required, variadic }) => required && !variadic)) {
    const values = new Set<string>();
    command.on(`option:${option.name()}`, (value: string) => {
      if (values.add(value).size > 1)
        command.error(`error: ${option.long} takes one value, but was given ${[...values].join(' and ')}.`);
    });
  }
  for (const subcommand of command.commands) refuseRepeatedOptions(subcommand);
}

/** One Ctrl-C can arrive twice: from the terminal, and passed on by `npm run`. */
const ECHO_MS = 500;

/** Aborts at the first Ctrl-C or SIGTERM, so that a command can finish its step. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const interrupt = (): void => {
    setTimeout(() => process.off('SIGINT', interrupt).off('SIGTERM', interrupt), ECHO_MS).unref();
    controller.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}

/** The end of a command's help. Each example is a command line without the program's name. */
export function examples(...commandLines: string[]): string {
  return `\nExamples:\n${commandLines.map((line) => `  splashdown ${line}`).join('\n')}`;
}

function endIfReaderLeft(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
}

/** Prints the error, and gives the exit code. */
function explain(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const { name, message } = reportError(error);
  const text = error instanceof InputError ? error.message : `${name === 'Error' ? '' : `${name}: `}${message}`;
  const shown = process.env.SPLASHDOWN_DEBUG ? inspect(error) : text;
  process.stderr.write(`${noteColors.red('error:')} ${safeLines(shown)}\n`);
  return error instanceof InputError ? 2 : 1;
}
