import { pastDynamoDbLimit } from '../../../core/exact-number.ts';
import { type Item, rules, type Table, validationError } from './dynalite.ts';

const MAX_ITEM_BYTES = 400 * 1_024;
const MAX_KEY_BYTES: Record<string, number> = { HASH: 2_048, RANGE: 1_024 };
/** dynalite writes no exponents, so a shorter number is within the limits. */
const LONG_NUMBERS = /"N":"([-.\d]{39,})"/g;

export function itemBytes(json: string): number {
  // Read as Latin-1, each string is as long as it has UTF-8 bytes.
  return rules.itemSize(JSON.parse(Buffer.from(json).toString('latin1')));
}

/** The limits that dynalite counts in characters, or does not apply to an index or to the result of a sum. */
export function checkItem(table: Table, item: Item, json: string): void {
  // An item is never larger than its JSON, which is quicker to measure.
  if (Buffer.byteLength(json) > MAX_ITEM_BYTES && itemBytes(json) > MAX_ITEM_BYTES) {
    throw validationError('Item size has exceeded the maximum allowed size');
  }
  for (const [, number = ''] of json.matchAll(LONG_NUMBERS)) {
    if (pastDynamoDbLimit(number)) throw validationError('A number has over 38 significant digits, or is out of range');
  }
  for (const { KeySchema } of [table, ...(table.GlobalSecondaryIndexes ?? [])]) {
    for (const { AttributeName, KeyType } of KeySchema) {
      const text = item[AttributeName]?.S;
      const max = MAX_KEY_BYTES[KeyType] ?? 0;
      if (text === '' || Buffer.byteLength(text ?? '') > max) {
        throw validationError(`The key attribute ${AttributeName} must have from 1 to ${max} bytes`);
      }
    }
  }
}
