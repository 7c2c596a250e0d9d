import { getHeapStatistics } from 'node:v8';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { MAX_PAYLOAD_BYTES } from '../../core/payload-limits.ts';
import { meteredView, survey } from './metered-view.ts';
import { isZod, runZod } from './run-zod.ts';

/** A schema copies what it reads, at up to 64 bytes a value, and ten such payloads must fit a default function. */
const REPEATED_VALUES = 250_000;
/** More than one, since a union reads some values once for each option. */
const READS_PER_VALUE = 1.25;
const MOST_CHARACTERS = 4 * MAX_PAYLOAD_BYTES;
/** Too few for any library's issues to fill a heap. */
const FEW_VALUES = 20_000;
const READS_PER_HEAP_CHECK = 4_096;

export type Checked = StandardSchemaV1.Result<unknown> | { stopped: string };

/**
 * Runs a schema within bounds of time and memory, whatever the body. Three things would break them: references, which
 * lead a schema over the same objects without end, an issue for each of a million elements, and a `heavy` body's copies.
 */
export async function runSchema(
  schema: StandardSchemaV1,
  decoded: unknown,
  { mayShare, heavy }: { mayShare: boolean; heavy: boolean },
): Promise<Checked> {
  const issuesLimited = isZod(schema);
  const validate = async (value: unknown): Promise<StandardSchemaV1.Result<unknown>> =>
    issuesLimited ? runZod(schema, value) : schema['~standard'].validate(value);
  if (issuesLimited && !mayShare && !heavy) return validate(decoded);

  const { values, shared } = survey(decoded);
  const limits = [
    ...(shared.size > 0 ? [repeatLimit(values)] : []),
    ...(heavy || (!issuesLimited && (shared.size > 0 || values > FEW_VALUES)) ? [heapLimit()] : []),
  ];
  if (limits.length === 0) return validate(decoded);

  // Remembered, since a schema can catch what is thrown at it and go on with a fallback.
  let stop: Error | undefined;
  const { view, close } = meteredView(decoded, shared, (value) => {
    for (const limit of limits) stop ??= limit(value);
    if (stop) throw stop;
  });
  try {
    const result = await validate(view);
    if (!stop) return result.issues ? result : { value: close(result.value) };
  } catch (error) {
    if (!stop) throw error;
  }
  return { stopped: stop.message };
}

type Limit = (read: unknown) => Error | undefined;

function repeatLimit(values: number): Limit {
  const mostReads = REPEATED_VALUES + Math.ceil(READS_PER_VALUE * values);
  let [reads, characters] = [0, 0];
  const tooMuch = (amount: string): Error =>
    new Error(
      `The body's references repeat too much: the schema was stopped after ${amount}. ` +
        'Leave the repeated fields out of the schema, or have the producer send IDs in their place.',
    );
  return (value) => {
    if (typeof value === 'string') characters += value.length;
    if (characters > MOST_CHARACTERS) return tooMuch('far more than the 16 MiB that a payload may have');
    return ++reads > mostReads ? tooMuch(`${mostReads} values`) : undefined;
  };
}

/** Another library's issues cannot be counted while it runs, but the memory that they take can. */
function heapLimit(): Limit {
  let { used_heap_size: leastUsed, heap_size_limit: size } = getHeapStatistics();
  let reads = 0;
  return () => {
    if (++reads % READS_PER_HEAP_CHECK !== 0) return undefined;
    const used = getHeapStatistics().used_heap_size;
    // The start may have counted an earlier body's garbage, which must not become room once it is collected.
    leastUsed = Math.min(leastUsed, used);
    if (used - leastUsed <= size / 3) return undefined;
    return new Error(
      "The schema was stopped when it had taken a third of the function's heap, as it does when very many " +
        'elements are bad, or are maps with small numbers as keys. Raise memory, set the schema to stop at its first ' +
        'issue, or pass such maps on unchecked.',
    );
  };
}
