import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import { type Marker, markerKey } from '../../core/marker.ts';
import { toAttributes } from '../../store/marshalling.ts';
import { toItem } from '../../store/state-table.ts';
import type { Stores } from '../../store/stores.ts';
import type { KeyScope } from './key-scope.ts';

/** DynamoDB's limit. */
const KEYS_PER_CALL = 100;
const MAX_PAUSE_MS = 5_000;

/** The keys' markers, in their order. Strongly consistent. */
export async function readMarkers(
  { table, clock }: Stores,
  { group, topic, tag }: KeyScope,
  keys: string[],
): Promise<(Marker | undefined)[]> {
  const itemKeys = keys.map((key) => markerKey(group, topic, tag, key));
  // DynamoDB refuses a call that names an item twice.
  const distinct = [...new Map(itemKeys.map((itemKey) => [itemKey.pk, toAttributes(itemKey)])).values()];
  const found = new Map<string | undefined, Marker | undefined>();

  async function read(Keys: typeof distinct, pauseMs = 50): Promise<void> {
    const { Responses, UnprocessedKeys } = await table.client.send(
      new BatchGetItemCommand({ RequestItems: { [table.name]: { Keys, ConsistentRead: true } } }),
    );
    for (const item of Responses?.[table.name] ?? []) found.set(item.pk?.S, toItem(item));
    const throttled = UnprocessedKeys?.[table.name]?.Keys ?? [];
    if (throttled.length === 0) return;
    await clock.sleep(pauseMs);
    await read(throttled, Math.min(2 * pauseMs, MAX_PAUSE_MS));
  }

  const calls: Promise<void>[] = [];
  while (distinct.length > 0) calls.push(read(distinct.splice(0, KEYS_PER_CALL)));
  await Promise.all(calls);
  return itemKeys.map(({ pk }) => found.get(pk));
}
