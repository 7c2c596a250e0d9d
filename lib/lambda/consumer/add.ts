import type { NumberValue, UpdateCommandInput } from '@aws-sdk/lib-dynamodb';
import { clip } from '../../core/error-report.ts';
import { InputError } from '../../core/errors.ts';
import { fromUnits, isPlainObject, toUnits } from '../../core/exact-number.ts';
import { followedBy, heldIn, NO_SUM, pastLimitIn, type Sum, shortIn } from '../../core/sum.ts';
import { toAmount } from '../../store/business-values.ts';
import type { Attributes } from '../../store/marshalling.ts';
import type { Write } from '../../store/writer.ts';
import type { ConditionOptions } from './condition-options.ts';

/** Text is a decimal, such as `'-19.90'`. */
export type Amount = number | bigint | string | NumberValue;

export interface AddInput<Attribute extends string = string> {
  TableName: string;
  Key: NonNullable<UpdateCommandInput['Key']>;
  /** What to add to each attribute. A missing item or attribute counts as 0, and is created. */
  by: Record<Attribute, Amount>;
  /** The least that an attribute may hold after this add, whatever the add's sign. */
  atLeast?: { [Name in NoInfer<Attribute>]?: Amount };
}

/** A message's adds to one item. */
export interface Adds {
  /** In the order of the calls. */
  each: (ConditionOptions & { sum: Sum })[];
  sum: Sum;
}

/** These keep each expression within DynamoDB's 4 KB and 300 operators, which the embedded back end does not test. */
const MOST = { attributes: 300, floors: 50 };

const FIELDS = { input: ['TableName', 'Key', 'by', 'atLeast'], options: ['ifConditionFails', 'because'] };

/** The message's adds to the item that has this key, with one more. What is wrong with it is an `InputError`. */
export function withAdd(earlier: Adds | undefined, key: Attributes, input: AddInput, options: ConditionOptions): Adds {
  // A floor that is misspelt or misplaced would otherwise be no floor.
  refuseUnknown('its input', input, FIELDS.input);
  refuseUnknown('its second argument', options, FIELDS.options);
  refuseUnknown('Key', input.Key, Object.keys(key));
  const own = sumOf(input, key);
  const sum = earlier ? followedBy(earlier.sum, own) : own;
  const problem = whyNotOneWrite(sum);
  if (problem) throw new InputError(problem);
  return { each: [...(earlier?.each ?? []), { ...options, sum: own }], sum };
}

/** What keeps DynamoDB from taking a sum as one write, if anything. */
export function whyNotOneWrite(sum: Sum): string | undefined {
  const floors = [...sum.values()].filter(({ needs }) => needs !== undefined).length;
  if (sum.size > MOST.attributes || floors > MOST.floors)
    return `${sum.size} attributes of one item, ${floors} with a floor, do not fit DynamoDB's expressions. Add to at most ${MOST.attributes}, with at most ${MOST.floors} floors, or spread them over several items.`;
  const past = pastLimitIn(sum);
  return past && `The amounts and floors of ${past} come to more than DynamoDB's 38 digits. Round them.`;
}

function refuseUnknown(place: string, given: object, known: string[]): void {
  const [unknown] = Object.entries(given).find(([name, value]) => value !== undefined && !known.includes(name)) ?? [];
  if (unknown !== undefined)
    throw new InputError(`There is no "${clip(unknown, 100)}" in ${place}, which takes ${known.join(', ')}.`);
}

function sumOf({ by, atLeast = {} }: AddInput, key: Attributes): Sum {
  const [amounts, floors] = [amountsIn(by, 'by'), amountsIn(atLeast, 'atLeast')];
  if (amounts.size === 0) throw new InputError('by is empty. Name an attribute, as in by: { quantity: -1 }.');
  const fixed = Object.keys(key).find((name) => amounts.has(name));
  if (fixed) throw new InputError(`by.${fixed} is a part of the key, which cannot change. Add to another attribute.`);
  const idle = [...floors.keys()].find((name) => !amounts.has(name));
  if (idle !== undefined)
    throw new InputError(`atLeast.${idle} is not in by. Check its spelling, or add 0 to it to test it all the same.`);
  return new Map(
    [...amounts].map(([name, by]) => {
      const floor = floors.get(name);
      return [name, { by, needs: floor === undefined ? undefined : floor - by }];
    }),
  );
}

function amountsIn(amounts: unknown, place: string): Map<string, bigint> {
  if (typeof amounts !== 'object' || amounts === null || !isPlainObject(amounts))
    throw new InputError(`${place} must be an object of amounts by attribute, as in ${place}: { quantity: 1 }.`);
  if (Object.hasOwn(amounts, '')) throw new InputError(`${place} has an attribute with no name. Give it one.`);
  return new Map(Object.entries(amounts).map(([name, value]) => [name, toUnits(toAmount(value, `${place}.${name}`))]));
}

/** A sum as one conditional write. If it is refused, the item that comes back says which adds do not fit. */
export function sumWrite(TableName: string | undefined, Key: Attributes, sum: Sum): Write {
  const names: Record<string, string> = {};
  const values: Attributes = {};
  const conditions: string[] = [];
  const additions = [...sum].map(([attribute, { by, needs }], at) => {
    names[`#a${at}`] = attribute;
    values[`:a${at}`] = { N: fromUnits(by) };
    if (needs !== undefined) {
      values[`:n${at}`] = { N: fromUnits(needs) };
      if (needs > 0n) conditions.push(`attribute_exists(#a${at})`);
      // Unlike >=, this holds for what is not a number. That then fails as a mistake, and not as "sold out".
      conditions.push(`NOT (#a${at} < :n${at})`);
    }
    return `#a${at} :a${at}`;
  });
  return {
    Update: {
      TableName,
      Key,
      UpdateExpression: `ADD ${additions.join(', ')}`,
      ExpressionAttributeNames: names,
      ExpressionAttributeValues: values,
      ...(conditions.length > 0 && {
        ConditionExpression: conditions.join(' AND '),
        ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
      }),
    },
  };
}

/** The options of those adds that the item refuses, each after those before it that fit. `because` is always set. */
export function refusedAdds({ each }: Adds, item: string, found: Attributes | undefined): ConditionOptions[] {
  let made = NO_SUM;
  return each.flatMap(({ sum, ifConditionFails, because }) => {
    const next = followedBy(made, sum);
    const [short] = shortIn(found, next);
    if (short === undefined) {
      made = next;
      return [];
    }
    const { by = 0n, needs = 0n } = sum.get(short) ?? {};
    const left = (heldIn(found, short) ?? 0n) + (made.get(short)?.by ?? 0n) + by;
    const told = `Adding ${fromUnits(by)} would leave ${short} of ${item} at ${fromUnits(left)}`;
    return { ifConditionFails, because: because ?? `${told}, but it must be at least ${fromUnits(needs + by)}.` };
  });
}
