import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import type { BusinessTableTopology, KeyAttribute } from '../topology/table-topology.ts';
import type { Attributes } from './marshalling.ts';

/** DynamoDB's limits for a partition key and a sort key. */
export const KEY_BYTES = [2_048, 1_024] as const;
/** As seconds, this is the year 5138. As milliseconds, it is 1973. */
const LEAST_MILLISECONDS = 1e11;
/** Ten years. As a time it is 1980, and DynamoDB ignores an expiry that lies more than five years back. */
const LONGEST_DURATION = 3_650 * 86_400;

/** A put or an update. */
export interface AttributeWrite {
  Item?: Attributes;
  UpdateExpression?: string;
  ExpressionAttributeNames?: Record<string, string>;
  ExpressionAttributeValues?: Attributes;
}

/**
 * Why a write to a business table must not go out: DynamoDB would refuse one of its index keys, or would take its TTL
 * attribute and never delete the item. The text starts with the attribute's name.
 */
export function whyUnfitForTable(table: BusinessTableTopology, write: AttributeWrite): string | undefined {
  const { indexes, ttlAttribute } = table;
  if (!indexes && !ttlAttribute) return undefined;
  const values = write.Item ? new Map(Object.entries(write.Item)) : assignedValues(write);
  for (const index of indexes ?? []) {
    for (const [at, key] of [index.partitionKey, index.sortKey].entries()) {
      const value = key && values.get(key.name);
      const problem = value && whyNoIndexKey(value, key, KEY_BYTES[at] ?? 0);
      if (problem) return `${key.name} ${problem.cause}, but it is a key of the index ${index.name}. ${problem.wayOut}`;
    }
  }
  const expiry = ttlAttribute && values.get(ttlAttribute);
  const problem = expiry && whyNeverExpires(expiry);
  if (!problem) return undefined;
  return `${ttlAttribute} ${problem}, so the item would never expire. The TTL attribute takes a time in seconds since 1970, such as Math.floor(date.getTime() / 1000).`;
}

function whyNoIndexKey(
  { S, N, NULL }: AttributeValue,
  { type }: KeyAttribute,
  most: number,
): { cause: string; wayOut: string } | undefined {
  if (NULL || S === '') {
    const wayOut = 'To keep an item out of the index, leave the attribute out, or REMOVE it.';
    return { cause: NULL ? 'is null' : 'is empty', wayOut };
  }
  if ((type === 'number' ? N : S) === undefined) {
    const wayOut = "Convert the value, or correct the key's type in the settings.";
    return { cause: `is not ${type === 'number' ? 'a number' : 'text'}`, wayOut };
  }
  if (Buffer.byteLength(S ?? '') <= most) return undefined;
  return { cause: `has more than ${most} bytes`, wayOut: 'Shorten it, or store a hash of it.' };
}

/** Null, 0 and -1 are the usual ways to say that an item stays. */
function whyNeverExpires({ S, N, NULL }: AttributeValue): string | undefined {
  if (NULL) return undefined;
  if (N === undefined) return S === undefined ? 'is not a number' : 'is text or a Date';
  const seconds = Number(N);
  if (seconds >= LEAST_MILLISECONDS) return `is ${N}, which looks like milliseconds`;
  return seconds > 0 && seconds <= LONGEST_DURATION ? `is ${N}, which looks like a duration` : undefined;
}

/** `name = :value` or `name = if_not_exists(path, :value)`, as a whole action of a SET clause. */
const ASSIGNMENT =
  /(?:(?<![\w#:])SET\s+|,\s*)(#?\w+)\s*=\s*(?:(:\w+)|if_not_exists\s*\([^,()]+,\s*(:\w+)\s*\))(?!\w|\s*[+-])/gi;

/** What an update stores as it is given. The result of a sum or a copy is known only to DynamoDB. */
function assignedValues({
  UpdateExpression = '',
  ExpressionAttributeNames: names,
  ExpressionAttributeValues: values,
}: AttributeWrite): Map<string, AttributeValue | undefined> {
  return new Map(
    Array.from(UpdateExpression.matchAll(ASSIGNMENT), ([, name = '', plain, fallback = '']) => [
      name.startsWith('#') ? (names?.[name] ?? name) : name,
      values?.[plain ?? fallback],
    ]),
  );
}
