import type { Clock } from '../../lib/core/clock.ts';
import type { Interceptor } from '../../lib/local/aws/intercept.ts';
import { errorReply, ServiceError } from '../../lib/local/aws/reply.ts';
import { between } from './random.ts';

export const WRITES = ['PutItem', 'UpdateItem', 'DeleteItem', 'TransactWriteItems'];

/** A call's writes, whether it has one or is a transaction. */
export const writesOf = (input) => input.TransactItems?.map((write) => Object.values(write)[0]) ?? [input];

function itemOf({ TableName, Key, Item = Key }): string {
  return `${TableName} ${Item.pk ? `${Item.pk.S} ${Item.sk.S}` : Item.id.S}`;
}

/** As in DynamoDB, a transaction holds its items for a while, and any other write to one of them is refused. */
export function contention(clock: Clock, onConflict: () => void): Interceptor {
  // Times and not locks, since the holder may die before it lets go.
  const heldUntil = new Map<string, number>();
  return async ({ input }, proceed) => {
    const items: string[] = writesOf(input).map(itemOf);
    const held = items.map((item) => heldUntil.get(item) > clock.now());
    if (held.includes(true)) {
      onConflict();
      const members = { CancellationReasons: held.map((is) => ({ Code: is ? 'TransactionConflict' : 'None' })) };
      const name = input.TransactItems ? 'TransactionCanceledException' : 'TransactionConflictException';
      return errorReply('dynamodb', new ServiceError(name, 'An item is in another transaction', { members }));
    }
    if (!input.TransactItems) return proceed();
    const holdsFor = between(10, 80);
    for (const item of items) heldUntil.set(item, clock.now() + holdsFor);
    await clock.sleep(holdsFor);
    return proceed();
  };
}
