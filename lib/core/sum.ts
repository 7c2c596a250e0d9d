import { fromUnits, pastDynamoDbLimit, toUnits } from './exact-number.ts';

/** What adds do to one attribute, in the units of `toUnits`. */
export interface Term {
  by: bigint;
  /** The least that it must hold beforehand, if it is to end no add below that add's floor. */
  needs?: bigint;
}

/** One add to an item, or several in a row, by attribute. */
export type Sum = ReadonlyMap<string, Term>;

/** An item as DynamoDB gives it, if there is one. */
type Stored = Record<string, { N?: string }> | undefined;

export const NO_SUM: Sum = new Map();

/**
 * The one add that does what these two do in turn, and fits exactly when both would. Taking 2 and then 3 with a floor
 * of 0 needs 5. Adding 4 and then taking 5 needs 1, while taking 5 first needs 5.
 */
export function followedBy(first: Sum, second: Sum): Sum {
  const sum = new Map(first);
  for (const [attribute, { by, needs }] of second) {
    const before = first.get(attribute) ?? { by: 0n };
    sum.set(attribute, {
      by: before.by + by,
      needs: needs === undefined ? before.needs : larger(before.needs, needs - before.by),
    });
  }
  return sum;
}

const larger = (a: bigint | undefined, b: bigint): bigint => (a !== undefined && a > b ? a : b);

/** What is missing counts as 0. Undefined for an attribute that is not a number. */
export function heldIn(item: Stored, attribute: string): bigint | undefined {
  if (!item || !Object.hasOwn(item, attribute)) return 0n;
  const number = item[attribute]?.N;
  return number === undefined ? undefined : toUnits(number);
}

/** The attributes of which the item has too little. One that is not a number is DynamoDB's to refuse. */
export function shortIn(item: Stored, sum: Sum): string[] {
  return [...sum].flatMap(([attribute, { needs }]) =>
    needs !== undefined && (heldIn(item, attribute) ?? needs) < needs ? [attribute] : [],
  );
}

export const fits = (item: Stored, sum: Sum): boolean => shortIn(item, sum).length === 0;

/** An attribute whose amount or condition DynamoDB could not take as a number. */
export function pastLimitIn(sum: Sum): string | undefined {
  const isPast = (units: bigint | undefined): boolean => Boolean(units && pastDynamoDbLimit(fromUnits(units)));
  return [...sum].find(([, { by, needs }]) => isPast(by) || isPast(needs))?.[0];
}
