import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { readsOf } from './item-reads.ts';
import { currentScope, joinRun } from './run-scope.ts';

interface Command {
  middlewareStack: DynamoDBClient['middlewareStack'];
}

/** A handler that scans a table must not keep all of it. */
const READS_KEPT_A_MESSAGE = 1_000;

/** Makes the run that uses the client wait for its calls, and remember the items that they read. */
export function watchedByRuns(db: DynamoDBDocumentClient): DynamoDBDocumentClient {
  const send = db.send.bind(db) as (command: Command, ...rest: unknown[]) => Promise<unknown> | undefined;
  return Object.assign(db, {
    send(command: Command, ...rest: unknown[]) {
      rememberReads(command);
      // With a callback, there is no promise.
      const call = send(command, ...rest);
      return call && joinRun(call);
    },
  });
}

/** Items are taken as DynamoDB sent them, which is exact, and which the handler cannot change. */
function rememberReads(command: Command): void {
  const place =
    'clientCommand' in command
      ? ({ relation: 'after', toMiddleware: 'DocumentUnmarshall' } as const)
      : ({ relation: 'before', toMiddleware: 'deserializerMiddleware' } as const);
  const scope = currentScope();
  const remember =
    <Args extends { input: object }, Result extends { output: object }>(
      next: (args: Args) => Promise<Result>,
      { commandName }: { commandName?: string },
    ) =>
    async (args: Args): Promise<Result> => {
      const result = await next(args);
      if (!scope?.reads) return result;
      const kept = READS_KEPT_A_MESSAGE * (scope.messages ?? 1);
      scope.reads = [...scope.reads, ...readsOf(commandName, args.input, result.output)].slice(-kept);
      return result;
    };
  const options = { ...place, name: 'rememberReads', override: true };
  command.middlewareStack.addRelativeTo(remember, options);
}
