import type { UpdateCommandInput } from '@aws-sdk/lib-dynamodb';
import { type StateMachine, statesBefore } from '../../core/state-machine.ts';
import type { Attributes } from '../../store/marshalling.ts';
import type { Write } from '../../store/writer.ts';

export interface MoveInput<State extends string = string> {
  TableName: string;
  Key: Record<string, string | number>;
  to: State;
  /** Attributes to write with the move. */
  set?: Record<string, unknown>;
}

export interface Move {
  machine: StateMachine;
  input: MoveInput;
}

/** A move as one conditional write. If it is refused, the item that comes back says why. */
export function moveWrite(
  file: string,
  machine: StateMachine,
  { TableName, Key, to, set = {} }: MoveInput,
): UpdateCommandInput {
  if (!Object.hasOwn(machine.moves, to)) {
    throw new Error(`${file}: tx.move names the state "${to}". Use ${Object.keys(machine.moves).join(', ')}.`);
  }
  const from = statesBefore(machine, to);
  const fields = Object.entries({ ...set, [machine.attribute]: to }).filter(([, value]) => value !== undefined);
  return {
    TableName,
    Key,
    UpdateExpression: `SET ${fields.map((_, at) => `#f${at} = :f${at}`).join(', ')}`,
    ConditionExpression:
      from.length > 0 ? `#state IN (${from.map((_, at) => `:s${at}`).join(', ')})` : 'attribute_not_exists(#state)',
    ExpressionAttributeNames: {
      '#state': machine.attribute,
      ...Object.fromEntries(fields.map(([name], at) => [`#f${at}`, name])),
    },
    ExpressionAttributeValues: Object.fromEntries([
      ...fields.map(([, value], at) => [`:f${at}`, value]),
      ...from.map((state, at) => [`:s${at}`, state]),
    ]),
  };
}

/** A check that holds for as long as the entity stays in the state that refused the move. */
export function unmovedCheck({ machine, input }: Move, Key: Attributes, found: Attributes | undefined): Write {
  const state = found?.[machine.attribute];
  return {
    ConditionCheck: {
      TableName: input.TableName,
      Key,
      ConditionExpression: state ? '#state = :state' : 'attribute_not_exists(#state)',
      ExpressionAttributeNames: { '#state': machine.attribute },
      ExpressionAttributeValues: state && { ':state': state },
    },
  };
}
