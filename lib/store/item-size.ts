import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { splitNumber } from 'lossless-json';
import type { Attributes } from './marshalling.ts';

/** An item's size as DynamoDB counts it against its 400 KiB. AWS gives the size of a number only roughly. */
export function itemSize(item: Attributes): number {
  return sum(Object.entries(item), ([name, value]) => Buffer.byteLength(name) + valueSize(value));
}

function valueSize({ S, N, B, SS, NS, BS, L, M }: AttributeValue): number {
  if (S !== undefined) return Buffer.byteLength(S);
  if (N !== undefined) return numberSize(N);
  if (B) return B.length;
  if (SS) return sum(SS, (text) => Buffer.byteLength(text));
  if (NS) return sum(NS, numberSize);
  if (BS) return sum(BS, (bytes) => bytes.length);
  // A list or a map takes three bytes, and one more for each element.
  if (L) return 3 + L.length + sum(L, valueSize);
  return M ? 3 + Object.keys(M).length + itemSize(M) : 1;
}

function numberSize(number: string): number {
  return 1 + Math.ceil(splitNumber(number).digits.length / 2);
}

function sum<T>(parts: T[], sizeOf: (part: T) => number): number {
  return parts.reduce((total, part) => total + sizeOf(part), 0);
}
