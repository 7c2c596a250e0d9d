import type { Duration } from '../core/duration.ts';
import { InputError } from '../core/errors.ts';
import type { Held } from '../core/held.ts';
import { toJsonBody } from '../core/json-format.ts';
import type { Failure } from '../core/queue-message.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { chooseTag, type InputMessage, payloadBody, toInputMessage } from '../local/input-message.ts';
import { invokeGroup } from '../local/invoke.ts';
import { prepareLocally } from '../local/local-project.ts';
import type { RunReport } from '../local/run-report.ts';
import { stayLocal } from '../local/stay-local.ts';
import { loadGroup } from '../project/load-group.ts';
import { type LoadedConsumer, loadProject, type Project } from '../project/project.ts';
import { SETTINGS_FILE } from '../topology/topology.ts';

export interface TestMessage {
  /** The default is `tag` of the options, or that of the only route. */
  tag?: string;
  /** Text and bytes are sent as they are, and anything else as JSON. */
  body: unknown;
  keys?: string[];
  properties?: Record<string, string>;
  orderKey?: string;
  /** The default is the consumer's first. */
  topic?: string;
}

export interface InvokeOptions {
  /** The default is that of the only route. */
  tag?: string;
  /** A payload, or an array of them. */
  data?: unknown;
  /** Instead of `data`: whole messages. */
  messages?: readonly TestMessage[];
  /** What tables start with, instead of their rows in the settings. */
  rows?: Record<string, Record<string, unknown>[]>;
  /** Set in `process.env` for the run, so runs that set it must not overlap. */
  environment?: Record<string, string>;
  /** By the secret's name in Secrets Manager. */
  secrets?: Record<string, string>;
  /** The stage whose settings apply. The default is `dev`. */
  stage?: string;
  /** The virtual time after which the run is stopped. The default is 30 hours and the retry delays. */
  limit?: Duration;
  /** A folder in the project. The default is the working directory. */
  root?: string;
  /** Lets the AWS clients that a handler makes for itself reach a real account, instead of the embedded AWS. */
  realAws?: boolean;
}

export interface TestTicket {
  key?: string;
  reason: Failure['reason'];
  error: string;
  compensation?: NonNullable<Held['compensation']>['status'];
}

export interface InvokeResult extends RunReport {
  /** Those that are open at the end, in the order of their messages. */
  tickets: TestTicket[];
  logs: Record<string, unknown>[];
}

/**
 * Runs messages through a consumer, as `splashdown invoke` does. Name it by its group or file to have it imported
 * afresh, or pass the one that the test imported, with its mocks.
 */
export async function invoke(target: Consumer | string, options: InvokeOptions): Promise<InvokeResult> {
  return stayLocal(options, () => run(target, options));
}

async function run(target: Consumer | string, options: InvokeOptions): Promise<InvokeResult> {
  const loaded = await load(target, options.root);
  const stray = Object.keys(options.rows ?? {}).find((table) => !Object.hasOwn(loaded.settings.tables, table));
  if (stray) throw new InputError(`rows.${stray} names no table. Add it to tables in ${SETTINGS_FILE}.`);

  const project = await prepareLocally(loaded, options.stage, options.environment);
  try {
    const logs: InvokeResult['logs'] = [];
    const messages = messagesOf((project.consumers[0] as LoadedConsumer).consumer, options);
    const write = (line: string): number => logs.push(JSON.parse(line));
    const { report, journal } = await invokeGroup(project, messages, { ...options, write });
    const tickets = journal.entries.flatMap(({ held, incomplete }) => [held, incomplete].flatMap(ticketOf));
    return { ...report, tickets, logs };
  } finally {
    project.restoreEnvironment();
  }
}

async function load(target: Consumer | string, root?: string): Promise<Project> {
  if (typeof target === 'string') return loadGroup(target, root);
  const consumers = [{ file: `the consumer of ${target.options.group}`, consumer: target }];
  return { ...(await loadProject({ root, files: [] })), consumers };
}

function messagesOf(consumer: Consumer, { tag, data, messages }: InvokeOptions): InputMessage[] {
  if ((data === undefined) === (messages === undefined)) throw new InputError('invoke takes either data or messages.');
  const tagOf = (): string => chooseTag(consumer, tag);
  const fromMessage = ({ body, ...message }: TestMessage, at: number): InputMessage => {
    const isSent = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
    const sent = isSent ? body : toJsonBody(body, `messages[${at}].body`);
    return toInputMessage(`messages[${at}]`, { ...message, body: sent }, tagOf);
  };
  const fromPayload = (payload: unknown, at: number): InputMessage => {
    const place = `data[${at}]`;
    if (payload instanceof Uint8Array) return { tag: tagOf(), body: payload };
    return { tag: tagOf(), body: payloadBody(place, toJsonBody(payload, place), consumer.options) };
  };
  return messages?.map(fromMessage) ?? [data].flat().map(fromPayload);
}

function ticketOf(held: Held | undefined): TestTicket[] {
  if (held?.status !== 'open' || !held.failure) return [];
  const { key, failure, compensation } = held;
  return [{ key, reason: failure.reason, error: failure.error.message, compensation: compensation?.status }];
}
