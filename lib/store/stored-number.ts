import { NumberValueImpl as NumberValue } from '@aws-sdk/util-dynamodb';
import { splitNumber } from 'lossless-json';
import { handlersMistake } from '../core/errors.ts';
import { toSafeNumber } from '../core/exact-number.ts';

/** The SDK's own class lets `+` join its digits as text and `-` round them, both without a sign. */
class LongDecimal extends NumberValue {
  [Symbol.toPrimitive](hint: 'string' | 'number' | 'default'): string {
    if (hint === 'string') return this.value;
    throw handlersMistake(
      new TypeError(
        `The stored number ${this.value} has more digits than JavaScript can calculate with. ` +
          'Give String(value) to a decimal library, or let DynamoDB add: see docs/values.md.',
      ),
    );
  }

  toJSON(): string {
    return this.value;
  }
}

/** A number from a user's table, in the plainest type that has every digit. It is for the SDK's `wrapNumbers`. */
export function fromStoredNumber(text: string): number | bigint | NumberValue {
  const number = toSafeNumber(text);
  if (number !== undefined) return number;
  const { sign, digits, exponent } = splitNumber(text);
  if (digits.length <= exponent + 1) return BigInt(sign + digits.padEnd(exponent + 1, '0'));
  // `structuredClone` refuses a proxy. Of the instance it would make a plain object, which `tx` would store as a map.
  return new Proxy(new LongDecimal(text), {});
}
