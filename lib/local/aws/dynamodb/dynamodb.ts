import type { Clock } from '../../../core/clock.ts';
import { arn } from '../account.ts';
import type { Call } from '../call.ts';
import { unsupported } from '../reply.ts';
import { type Action, jsonService, type Service } from '../service.ts';
import { parse, run, runStreaming } from './dynalite.ts';
import { createExpiry } from './expiry.ts';
import { checkIndexRead } from './index-reads.ts';
import { createStorage, type Storage } from './storage.ts';
import { createStreams, type Streams } from './streams.ts';
import { transactionActions } from './transactions.ts';
import { prepareWrite, type WriteAction } from './write.ts';

/** dynalite's validation and expressions, with the transactions, streams, TTL and limits that it lacks. */
export function createDynamoDb(clock: Clock): { service: Service; streams: Streams } {
  const expiry = createExpiry(clock);
  const storage: Storage = createStorage((changes) => {
    expiry.follow(changes);
    streams.publish(changes);
  });
  const streams = createStreams(clock, storage.table);
  const { store } = storage;

  const plain = (action: string, input: Call['input']): object => run(action, parse(action, input, store), store);
  const write =
    (action: WriteAction): Action<object> =>
    (input) =>
      storage.atomically(prepareWrite(storage, action, input).apply);

  const read =
    (action: 'Query' | 'Scan'): Action<object> =>
    (input) => {
      const parsed = parse(action, input, store);
      checkIndexRead(storage.table(parsed.TableName), input);
      return runStreaming(action, parsed, store);
    };
  const afterExpiry =
    (action: Action<unknown>): Action<unknown> =>
    (input, signal) => {
      for (const expired of expiry.takeDue()) storage.atomically(prepareWrite(storage, 'DeleteItem', expired).apply);
      return action(input, signal);
    };

  const actions: Record<string, Action<unknown>> = {
    CreateTable(input) {
      const { StreamEnabled, StreamViewType } = input.StreamSpecification ?? {};
      if (StreamEnabled && !['KEYS_ONLY', 'NEW_IMAGE'].includes(StreamViewType))
        throw unsupported(`streams of ${StreamViewType}`);
      plain('CreateTable', input);
      const table = storage.table(input.TableName);
      table.TableStatus = 'ACTIVE';
      for (const index of table.GlobalSecondaryIndexes ?? []) index.IndexStatus = 'ACTIVE';
      table.StreamSpecification = input.StreamSpecification;
      if (StreamEnabled) table.LatestStreamArn = arn('dynamodb', `table/${table.TableName}/stream/local`);
      return { TableDescription: table };
    },
    DescribeTable: (input) => plain('DescribeTable', input),
    UpdateTimeToLive({ TableName, TimeToLiveSpecification }) {
      const { Enabled, AttributeName } = TimeToLiveSpecification;
      storage.table(TableName).timeToLiveAttribute = Enabled ? AttributeName : undefined;
      return { TimeToLiveSpecification };
    },
    DescribeTimeToLive({ TableName }) {
      const AttributeName = storage.table(TableName).timeToLiveAttribute;
      return { TimeToLiveDescription: { AttributeName, TimeToLiveStatus: AttributeName ? 'ENABLED' : 'DISABLED' } };
    },
    GetItem: (input) => plain('GetItem', input),
    BatchGetItem: (input) => plain('BatchGetItem', input),
    Query: read('Query'),
    Scan: read('Scan'),
    PutItem: write('PutItem'),
    UpdateItem: write('UpdateItem'),
    DeleteItem: write('DeleteItem'),
    BatchWriteItem: (input) => storage.atomically(() => plain('BatchWriteItem', input)),
    ...transactionActions(storage, clock),
  };
  const expiring = Object.entries(actions).map(([name, action]) => [name, afterExpiry(action)]);
  return { service: jsonService(Object.fromEntries(expiring)), streams };
}
