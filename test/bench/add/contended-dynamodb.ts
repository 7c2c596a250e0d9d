import type { Call } from '../../../lib/local/aws/call.ts';
import type { Interceptor } from '../../../lib/local/aws/intercept.ts';
import { errorReply, ServiceError } from '../../../lib/local/aws/reply.ts';
import type { Timeline } from './timeline.ts';

const WRITES = ['PutItem', 'UpdateItem', 'DeleteItem'];

/**
 * What no emulator has: calls that take time, and transactions that overlap. A transaction has its items for the whole
 * of its call. Until then, another transaction on one of them is cancelled, and a plain write is refused. Such a call
 * takes as long as any other, but holds nothing.
 */
export function contend(timeline: Timeline, callMs: number, keyNames: Record<string, string[]>) {
  const counts = { conflicts: 0, writeUnits: 0 };
  const heldUntil = new Map<string, number>();

  function itemOf({ TableName, Key, Item }: Call['input']): string {
    return TableName + JSON.stringify(keyNames[TableName].map((name) => (Key ?? Item)[name]));
  }

  function conflictOf({ service, action, input }: Call, now: number): ServiceError | undefined {
    const isHeld = (item: string): boolean => (heldUntil.get(item) ?? 0) > now;
    if (service === 'dynamodb' && WRITES.includes(action)) {
      counts.writeUnits++;
      return isHeld(itemOf(input)) ? new ServiceError('TransactionConflictException', 'Item is busy') : undefined;
    }
    if (action !== 'TransactWriteItems') return undefined;
    const items: string[] = input.TransactItems.map((write: object) => itemOf(Object.values(write)[0]));
    // A cancelled transaction is billed too.
    counts.writeUnits += 2 * items.length;
    if (!items.some(isHeld)) {
      for (const item of items) heldUntil.set(item, now + callMs);
      return undefined;
    }
    const CancellationReasons = items.map((item) => ({ Code: isHeld(item) ? 'TransactionConflict' : 'None' }));
    return new ServiceError('TransactionCanceledException', 'Cancelled', { members: { CancellationReasons } });
  }

  const interceptorFor =
    (instance: number): Interceptor =>
    async (call, proceed) => {
      const { reply, endsAt } = await timeline.serve(async () => {
        const now = timeline.now();
        const conflict = conflictOf(call, now);
        if (conflict) counts.conflicts++;
        return { reply: conflict ? errorReply(call.service, conflict) : await proceed(), endsAt: now + callMs };
      });
      await timeline.wake(instance, endsAt);
      return reply;
    };
  return { interceptorFor, counts };
}
