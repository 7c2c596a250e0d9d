import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { marshall } from '@aws-sdk/util-dynamodb';

export type Attributes = Record<string, AttributeValue>;

export const MARSHALL_OPTIONS = { removeUndefinedValues: true } as const;

/** For Splashdown's own values. A user's go through `toBusinessAttributes`. */
export function toAttributes(values: object): Attributes {
  return marshall(values, MARSHALL_OPTIONS);
}
