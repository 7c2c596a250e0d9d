import { compareNumber, splitNumber } from 'lossless-json';

const DECIMAL = /^(?:\+|(-))?(?=\.?\d)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i;
const DYNAMODB = { digits: 38, leastExponent: -130, mostExponent: 125 };

/** The same digits as JSON spells a number: `+.50` is `0.50`. Undefined for text that is no number. */
export function toJsonNumber(text: string): string | undefined {
  const match = DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign = '', whole = '', fraction, exponent = ''] = match;
  return `${sign}${whole.replace(/^0+/, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
}

/** The JavaScript number with these digits, if there is one. Past 2^53 none counts, since its neighbours share it. */
export function toSafeNumber(digits: string): number | undefined {
  const number = Number(digits);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && compareNumber(String(number), digits) === 0
    ? number
    : undefined;
}

/** What keeps DynamoDB from holding a number, if anything. */
export function pastDynamoDbLimit(number: string): 'digits' | 'range' | undefined {
  const { digits, exponent } = splitNumber(number);
  if (digits.length > DYNAMODB.digits) return 'digits';
  return exponent < DYNAMODB.leastExponent || exponent > DYNAMODB.mostExponent ? 'range' : undefined;
}

/**
 * A `NumberValue` of the AWS SDK, or a number that lossless-json parsed. `String` gives its digits. It is known by its
 * shape, since a user's bundle can hold its own copy of the class.
 */
export function isNumberWrapper(value: object): boolean {
  const { toAttributeValue, toBigInt, isLosslessNumber } = value as Record<string, unknown>;
  if (typeof toAttributeValue === 'function' && typeof toBigInt === 'function') return true;
  return isLosslessNumber === true && !isPlainObject(value);
}

/** An object of no class, from whichever realm. A field named `constructor` makes no difference. */
export function isPlainObject(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The decimal places of DynamoDB's smallest number, with all its digits. */
const PLACES = DYNAMODB.digits - 1 - DYNAMODB.leastExponent;

/** A number that DynamoDB can hold, as a count of its finest decimal place. Such counts add and compare exactly. */
export function toUnits(number: string): bigint {
  const { sign, digits, exponent } = splitNumber(number);
  return BigInt(sign + digits.padEnd(PLACES + exponent + 1, '0'));
}

export function fromUnits(units: bigint): string {
  const digits = String(units < 0n ? -units : units).padStart(PLACES + 1, '0');
  const point = digits.length - PLACES;
  let end = digits.length;
  while (end > point && digits[end - 1] === '0') end--;
  return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${end > point ? '.' : ''}${digits.slice(point, end)}`;
}
