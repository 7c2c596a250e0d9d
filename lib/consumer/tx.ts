import type { TransactWriteCommandInput } from '@aws-sdk/lib-dynamodb';
import type { Envelope } from '../core/envelope.ts';
import { InputError, Unwritable } from '../core/errors.ts';
import type { GroupTopology } from '../core/group-topology.ts';
import type { EncodedMessage, OutgoingMessage } from '../core/outgoing-message.ts';
import type { StateMachine } from '../core/state-machine.ts';
import { encodeMessage } from '../outbox/encode-message.ts';
import { createOutbox } from '../outbox/outbox.ts';
import { refuseOversizedRow, roomFor } from '../outbox/outbox-row.ts';
import { withTraceContext } from '../outbox/trace-context.ts';
import { toBusinessAttributes } from '../store/business-values.ts';
import type { Attributes } from '../store/marshalling.ts';
import type { Stores } from '../store/stores.ts';
import type { Write } from '../store/writer.ts';
import { type Move, type MoveInput, moveWrite } from './move.ts';

type Input<Action extends keyof Write> = NonNullable<
  NonNullable<TransactWriteCommandInput['TransactItems']>[number][Action]
>;

export interface ConditionOptions {
  /**
   * What a failed condition means. `'retry'` is the default. `'skip'` means that nothing is left to do: none of the
   * writes happen, and the key counts as handled. `'permanent'` gives the message up.
   */
  ifConditionFails?: 'retry' | 'skip' | 'permanent';
  /** The error's message, such as `'Not enough tea in stock'`. */
  because?: string;
}

/** Takes the document client's own inputs. Nothing is written until the handler returns, and then all or nothing. */
export interface Tx<Topic extends string = string> {
  put(input: Input<'Put'>, options?: ConditionOptions): void;
  update(input: Input<'Update'>, options?: ConditionOptions): void;
  delete(input: Input<'Delete'>, options?: ConditionOptions): void;
  check(input: Input<'ConditionCheck'>, options?: ConditionOptions): void;
  /** Moves an entity to a state. If it has been there, nothing is written. If it is early, the message is parked. */
  move<State extends string>(machine: StateMachine<State>, input: MoveInput<NoInfer<State>>): void;
  /** Sends a message if and only if the commit happens. What the broker would refuse is a `PermanentError` here. */
  publish(message: OutgoingMessage<Topic>): void;
}

export interface Collected extends ConditionOptions {
  write: Write;
  /** Names the item: its table and key. */
  item: string;
  bytes: number;
  move?: Move;
}

export interface OpenTx {
  tx: Tx;
  /** Ends the collecting. A later write throws, since it would be lost. */
  close(): Collected[];
  /** The outbox's writes for what was published. It may call DynamoDB and S3, so it is for a handler that succeeded. */
  outboxWrites(): Promise<Collected[]>;
}

/** A transaction has 100 actions and 4 MB, and the marker needs its share. */
export const TRANSACTION_LIMITS = { writes: 100, bytes: 4_000_000 };
const MARKER_BYTES = 50_000;
const MEANINGS = ['retry', 'skip', 'permanent'];

export function openTx(group: GroupTopology, incoming: Envelope, services: Stores): OpenTx {
  const collected: Collected[] = [];
  let published: EncodedMessage[] = [];
  const { file } = group;
  let closed = false;

  function refuseIfClosed(): void {
    if (closed)
      throw new Error(`${file}: tx was used after the handler returned. Await everything that the handler starts.`);
  }

  function publish(message: OutgoingMessage): void {
    refuseIfClosed();
    if (!group.publishes.includes(message.topic))
      throw new Error(`${file}: tx.publish names the topic "${message.topic}". Add it to publishes.`);
    try {
      const all = [...published, encodeMessage(withTraceContext(message, incoming.properties), services.clock.now())];
      refuseOversizedRow(all);
      refusePastLimits(file, collected, all);
      published = all;
    } catch (error) {
      throw error instanceof InputError ? new Unwritable(`${file}: tx.publish: ${error.message}`) : error;
    }
  }

  function storable(values: object, place: string): Attributes {
    try {
      return toBusinessAttributes(values, place);
    } catch (error) {
      throw error instanceof InputError ? new Unwritable(`${file}: tx: ${error.message}`) : error;
    }
  }

  function add(
    action: keyof Write,
    input: Partial<Input<'Put'> & Input<'Update'>>,
    more?: Omit<Collected, 'write' | 'item' | 'bytes'>,
  ): void {
    refuseIfClosed();
    const meaning = more?.ifConditionFails ?? 'retry';
    if (!MEANINGS.includes(meaning))
      throw new Error(`${file}: ifConditionFails is "${meaning}", but it must be one of ${MEANINGS.join(', ')}.`);
    const { Item, Key, ExpressionAttributeValues: values } = input;
    const item = nameItem(group, action, input.TableName, Item ?? Key ?? {});
    // Marshalled now, so that a value DynamoDB cannot hold fails on the handler's own line.
    const marshalled = {
      Item: Item && storable(Item, 'Item'),
      Key: Key && storable(Key, 'Key'),
      ExpressionAttributeValues: values && storable(values, 'ExpressionAttributeValues'),
    };
    // Only a move needs the item that refused it. The writer could take any other for its own lost response.
    const ReturnValuesOnConditionCheckFailure = more?.move && 'ALL_OLD';
    const write = { [action]: { ...input, ...marshalled, ReturnValuesOnConditionCheckFailure } };
    const entry = { ...more, write, item, bytes: sizeOf(write) };
    if (collected.some((earlier) => earlier.item === item)) {
      throw new Unwritable(`${file}: tx has two writes to ${item}, but a transaction allows one per item. Merge them.`);
    }
    refusePastLimits(file, [...collected, entry], published);
    collected.push(entry);
  }

  return {
    tx: {
      put: (input, options) => add('Put', input, options),
      update: (input, options) => add('Update', input, options),
      delete: (input, options) => add('Delete', input, options),
      check: (input, options) => add('ConditionCheck', input, options),
      move: (machine, input) => add('Update', moveWrite(file, machine, input), { move: { machine, input } }),
      publish,
    },
    close() {
      closed = true;
      return collected;
    },
    async outboxWrites() {
      if (published.length === 0) return [];
      const { row, writes } = await createOutbox(services).prepare(published, { source: group.group });
      return writes.map((write, at) => ({ write, item: `outbox (${row.id}, ${at})`, bytes: sizeOf(write) }));
    },
  };
}

/** Refuses locally what IAM would refuse deployed. */
function nameItem(
  group: GroupTopology,
  action: keyof Write,
  TableName: string | undefined,
  attributes: Record<string, unknown>,
): string {
  const [name, table] = Object.entries(group.tables).find(([, table]) => table.name === TableName) ?? [];
  if (!table)
    throw new Error(`${group.file}: tx names the table "${TableName}". Add it to uses, and take its name from tables.`);
  if (table.access === 'read' && action !== 'ConditionCheck') {
    throw new Error(`${group.file}: tx writes to ${name}, but uses.${name} is "read". Make it "write".`);
  }
  const keys = [table.partitionKey, ...(table.sortKey ? [table.sortKey] : [])];
  return `${name} (${keys.map((key) => `${key.name} ${JSON.stringify(String(attributes[key.name]))}`).join(', ')})`;
}

function refusePastLimits(file: string, collected: Collected[], published: EncodedMessage[]): void {
  const outbox = roomFor(published);
  if (collected.length + outbox.writes >= TRANSACTION_LIMITS.writes) {
    throw new Unwritable(
      `${file}: tx has more than 99 writes, but a transaction holds 100 with the marker. Split the work across messages.`,
    );
  }
  if (collected.reduce((sum, entry) => sum + entry.bytes, outbox.bytes + MARKER_BYTES) > TRANSACTION_LIMITS.bytes) {
    throw new Unwritable(`${file}: tx holds more than the 4 MB that a transaction allows. Keep large values in S3.`);
  }
}

/** A little more than DynamoDB counts. */
export function sizeOf(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return Buffer.byteLength(String(value ?? ''));
  return Object.entries(value).reduce((sum, [name, part]) => sum + Buffer.byteLength(name) + sizeOf(part), 0);
}
