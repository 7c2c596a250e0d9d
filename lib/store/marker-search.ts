import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import type { Clock } from '../core/clock.ts';
import { type Marker, markerKey, markerPartition } from '../core/marker.ts';
import { toAttributes } from './marshalling.ts';
import { type StateTable, toItem } from './state-table.ts';

/** What a key is handled once in. */
export interface MarkerScope {
  group: string;
  topic: string;
  tag: string;
}

/** DynamoDB's limit. */
const KEYS_PER_CALL = 100;
const MAX_PAUSE_MS = 5_000;

/** One key's markers, for every topic and tag. Strongly consistent. */
export async function markersOfKey(table: StateTable, group: string, key: string): Promise<Marker[]> {
  const { items } = await table.query<Marker>({
    KeyConditionExpression: 'pk = :pk',
    values: { ':pk': markerPartition(group, key) },
    ConsistentRead: true,
  });
  return items;
}

/** The keys' markers, in their order. Strongly consistent. */
export async function readMarkers(
  table: StateTable,
  clock: Clock,
  { group, topic, tag }: MarkerScope,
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
