import { createRequire } from 'node:module';
import type { Call } from '../call.ts';
import { ServiceError } from '../reply.ts';
import { cachingConditions } from './condition-cache.ts';

/** An item as it travels. */
export type Item = Record<string, { S?: string; N?: string; B?: string }>;

type KeySchema = { AttributeName: string; KeyType: string }[];

export interface Table {
  TableName: string;
  TableStatus: string;
  KeySchema: KeySchema;
  GlobalSecondaryIndexes?: {
    IndexName: string;
    IndexStatus: string;
    KeySchema: KeySchema;
    Projection: { ProjectionType: string };
  }[];
  LocalSecondaryIndexes?: { IndexName: string }[];
  LatestStreamArn?: string;
  StreamSpecification?: { StreamEnabled: boolean; StreamViewType: 'KEYS_ONLY' | 'NEW_IMAGE' };
  timeToLiveAttribute?: string;
}

/** A call's input once dynalite has checked it and parsed its expressions. */
export interface Parsed {
  TableName: string;
  Key?: Item;
  Item?: Item;
}

interface DynaliteError extends Error {
  body?: { __type: string; message?: string; Message?: string };
}

interface Rules {
  validateKey(key: Item, table: Table): DynaliteError | undefined;
  validateItem(item: Item, table: Table): DynaliteError | undefined;
  createKey(item: Item, table: Table): string;
  checkConditional(input: Parsed, item: Item | undefined): DynaliteError | undefined;
  /** Counts strings in UTF-16 units. */
  itemSize(item: Item): number;
}

// dynalite's entry point offers only a server. Its actions take any store, and they finish at once if the store does.
const require = createRequire(import.meta.url);
const validations = require('dynalite/validations');
export const rules: Rules = require('dynalite/db');
const conditionParser = require('dynalite/db/conditionParser');
conditionParser.parse = cachingConditions(conditionParser.parse);

/** Even a module that is loaded takes `require` some time to find. */
// biome-ignore lint/suspicious/noExplicitAny: dynalite has no types
const modules: Record<string, any> = {};
function moduleOf(folder: 'validations' | 'actions', action: string) {
  const path = `dynalite/${folder}/${validations.toLowerFirst(action)}`;
  modules[path] ??= require(path);
  return modules[path];
}

export function parse(action: string, input: Call['input'], store: object): Parsed {
  const { types, custom } = moduleOf('validations', action);
  try {
    // A copy, since dynalite deletes the parameters that it does not know.
    const parsed = validations.checkTypes({ ...input }, types);
    validations.checkValidations(parsed, types, custom, store);
    return parsed;
  } catch (error) {
    throw translated(error as DynaliteError);
  }
}

/** For every action but Query and Scan. Nothing else runs in between, which is what isolates a transaction. */
export function run(action: string, parsed: Parsed, store: object): object {
  let outcome: [DynaliteError | null, object] | undefined;
  start(action, parsed, store, (error, output) => {
    outcome = [error, output];
  });
  if (!outcome) throw new Error(`dynalite did not finish ${action} at once.`);
  refuse(outcome[0]);
  return outcome[1];
}

export function runStreaming(action: 'Query' | 'Scan', parsed: Parsed, store: object): Promise<object> {
  return new Promise((resolve, reject) =>
    start(action, parsed, store, (error, output) => (error ? reject(translated(error)) : resolve(output))),
  );
}

/** Throws what one of the rules found. */
export function refuse(error: DynaliteError | null | undefined): void {
  if (error) throw translated(error);
}

export function validationError(message: string): ServiceError {
  return new ServiceError('ValidationException', message);
}

function start(
  action: string,
  parsed: Parsed,
  store: object,
  done: (error: DynaliteError | null, output: object) => void,
): void {
  moduleOf('actions', action)(store, parsed, done);
}

function translated(error: DynaliteError): Error {
  const { body } = error;
  return body ? new ServiceError(body.__type.replace(/^.*#/, ''), body.message ?? body.Message ?? '') : error;
}
