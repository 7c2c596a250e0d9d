import { convertValue } from '../core/convert-value.ts';
import { jsonFormat } from '../core/json-format.ts';

/** JSON for a report, with every digit of what DynamoDB holds. A figure that JSON lacks, such as NaN, is null. */
export function jsonText(value: unknown, indent = 0): string {
  const format = jsonFormat(() => 'null', indent);
  return convertValue(value, '', format);
}
