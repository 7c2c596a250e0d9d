import { convertValue, type ValueFormat } from './convert-value.ts';
import { jsonFormat } from './json-format.ts';

type Method = (...args: never[]) => unknown;
/** A `NumberValue`, a number of lossless-json, or a decimal of big.js, decimal.js or bignumber.js. */
type ExactNumber =
  { toBigInt: Method; toAttributeValue: Method } | { isLosslessNumber: boolean } | { toExponential: Method };

/** What is left of a step's result once it has been stored as JSON. The first run gets this too. */
export type StepResult<T> = unknown extends T
  ? T
  : // biome-ignore lint/suspicious/noConfusingVoidType: a call that returns nothing has this type.
    T extends string | number | boolean | null | undefined | void
    ? T
    : T extends bigint | Date | ExactNumber | ArrayBufferLike | ArrayBufferView
      ? string
      : T extends Method | symbol
        ? never
        : T extends { toJSON(): infer Json }
          ? StepResult<Json>
          : T extends ReadonlyMap<unknown, infer Value>
            ? Record<string, StepResult<Value>>
            : T extends ReadonlySet<infer Member>
              ? StepResult<Member>[]
              : T extends readonly unknown[]
                ? { [Index in keyof T]: StepResult<T[Index]> }
                : { [Field in keyof T as IfData<T[Field], Field>]: StepResult<T[Field]> };

type IfData<Value, Field> = unknown extends Value ? Field : [Value] extends [Method] ? never : Field;

/** Digits are text, since `JSON.parse` would round them. */
const RESULT: ValueFormat<string> = {
  ...jsonFormat((problem) => {
    throw new Error(problem);
  }),
  digits: (digits) => `"${digits}"`,
  decimal: (digits) => `"${digits}"`,
};

/** Throws, with the field's path, for what JSON would lose. */
export function encodeResult(result: unknown): string | undefined {
  return result === undefined ? undefined : convertValue(result, 'result', RESULT);
}

export function decodeResult(json: string | undefined): unknown {
  return json === undefined ? undefined : JSON.parse(json);
}
