import { inspect } from 'node:util';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { splitNumber } from 'lossless-json';
import { convertValue, perhapsRounded, Unfit, type ValueFormat, whyNotUnicode } from '../core/convert-value.ts';
import { clip } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import { pastDynamoDbLimit, toJsonNumber } from '../core/exact-number.ts';
import { itemSize } from './item-size.ts';
import type { Attributes } from './marshalling.ts';

const MAX_ITEM_BYTES = 400 * 1_024;

// The SDK's `marshall` is not used here. It drops functions and gaps in lists, turns a mixed set into one of text,
// takes data with a field named `constructor` for a class, and does not say which field it refuses.
const ATTRIBUTE: ValueFormat<AttributeValue> = {
  deepest: 32,
  literal: (value) => (value === null ? { NULL: true } : { BOOL: value }),
  text(text) {
    const problem = whyNotUnicode(text);
    if (problem) throw new Unfit(problem);
    return { S: text };
  },
  number(number) {
    if (Math.abs(number) > Number.MAX_SAFE_INTEGER) throw perhapsRounded(number);
    return toNumber(String(number));
  },
  digits: toNumber,
  decimal: toNumber,
  // A copy, since the write is sent later.
  bytes: (bytes) => ({ B: Buffer.from(bytes) }),
  list: (items) => ({ L: items }),
  set: toSet,
  fields(fields) {
    const problem = fields.map(([name]) => whyNotUnicode(name)).find(Boolean);
    if (problem) throw new Unfit(`has a field whose name ${problem}`);
    return { M: Object.fromEntries(fields) };
  },
  unfit(problem) {
    throw new InputError(problem);
  },
};

/**
 * A user's values as DynamoDB takes them. What it can never hold, or only in part, is an InputError that names the
 * field. `place` starts the field's path, as in `Item`.
 */
export function toBusinessAttributes(values: object, place: string): Attributes {
  const { M: attributes } = toBusinessAttribute(values, place);
  if (!attributes) throw new InputError(`${place} has no fields. Give an object.`);
  refuseOversized(attributes, place);
  return attributes;
}

/** As `toBusinessAttributes`, for one value. */
export function toBusinessAttribute(value: unknown, place: string): AttributeValue {
  return convertValue(value, place, ATTRIBUTE);
}

/** The digits of a number of any type, or of decimal text. Anything else is an InputError, as above. */
export function toAmount(value: unknown, place: string): string {
  const digits = typeof value === 'string' ? toJsonNumber(value) : undefined;
  const numeric = typeof value === 'bigint' || typeof value === 'object' || Number.isFinite(value);
  try {
    const { N } = digits ? toNumber(digits) : numeric ? toBusinessAttribute(value, place) : { N: undefined };
    if (N !== undefined) return N;
  } catch (error) {
    throw error instanceof Unfit ? new InputError(`${place} ${error.message}`) : error;
  }
  throw new InputError(
    `${place} is ${clip(inspect(value), 60)}. Give a number, a bigint, a NumberValue or decimal text such as "-19.90".`,
  );
}

function refuseOversized(attributes: Attributes, place: string): void {
  const total = itemSize(attributes);
  if (total <= MAX_ITEM_BYTES) return;
  const largest = Object.entries(attributes)
    .map(([name, value]) => ({ name, bytes: itemSize({ [name]: value }) }))
    .reduce((a, b) => (b.bytes > a.bytes ? b : a));
  // An expression's values need not all end up in the item: a condition may hold the old one.
  if (largest.bytes <= MAX_ITEM_BYTES && Object.keys(attributes).every((name) => name.startsWith(':'))) return;
  throw new InputError(
    `${place} has ${total} bytes, ${largest.bytes} of them in ${JSON.stringify(clip(largest.name, 100))}, ` +
      'but an item holds 400 KiB. Keep large values in S3.',
  );
}

function toNumber(digits: string): AttributeValue {
  const limit = pastDynamoDbLimit(digits);
  if (!limit) return { N: digits };
  const holds = limit === 'digits' ? '38 significant digits' : 'sizes from 1e-130 to below 1e126';
  throw new Unfit(`is ${clip(digits, 60)}, but DynamoDB's numbers have ${holds}. Round it, or store it as text.`);
}

function toSet(members: AttributeValue[]): AttributeValue {
  if (members.length === 0) throw new Unfit('is an empty Set, which DynamoDB lacks. Leave it out, or use an array.');
  if (new Set(members.map(identityOf)).size < members.length) {
    throw new Unfit('is a Set with two members that are equal once stored. Remove one, or use an array.');
  }
  const SS = members.flatMap(({ S }) => S ?? []);
  const NS = members.flatMap(({ N }) => N ?? []);
  const BS = members.flatMap(({ B }) => (B ? [B] : []));
  if (SS.length === members.length) return { SS };
  if (NS.length === members.length) return { NS };
  if (BS.length === members.length) return { BS };
  throw new Unfit("is a Set, but DynamoDB's sets hold only text, only numbers or only bytes. Use an array.");
}

/** Equal for what DynamoDB takes for the same member, such as 1 and 1.0. */
function identityOf(member: AttributeValue): unknown {
  if (member.N !== undefined) return `N${Object.values(splitNumber(member.N))}`;
  if (member.B !== undefined) return `B${Buffer.from(member.B).toString('base64')}`;
  return member.S === undefined ? member : `S${member.S}`;
}
