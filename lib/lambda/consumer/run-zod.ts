import type { StandardSchemaV1 } from '@standard-schema/spec';

const MOST_ISSUES = 1_000;
/** A getter can make a new schema each time it is read. */
const MOST_SCHEMAS = 10_000;
const COLLECTIONS = new Set(['array', 'tuple', 'record', 'map', 'set']);

interface RawIssue {
  code: string;
  message?: string;
  continue?: boolean;
  errors?: RawIssue[][];
}

interface ZodSchema {
  safeParseAsync(value: unknown): Promise<{ data?: unknown; error?: { issues: StandardSchemaV1.Issue[] } }>;
  _zod: {
    def: { type: string; shape?: object; catchall?: unknown; checks?: unknown[] };
    innerType?: unknown;
    run(progress: { issues: RawIssue[] }, context: { abortEarly?: boolean }): unknown;
  };
}

const visited = new WeakSet<ZodSchema>();
/** An intersection forgives a key that only one side refuses, so it needs each such issue. */
const intersected = new WeakSet<ZodSchema>();

/** Whether it is a schema of zod 4, from whichever copy of the package. */
export function isZod(value: unknown): value is ZodSchema {
  const schema = value as Partial<ZodSchema> | undefined;
  return typeof schema?._zod?.run === 'function' && typeof schema.safeParseAsync === 'function';
}

export async function runZod(schema: ZodSchema, value: unknown): Promise<StandardSchemaV1.Result<unknown>> {
  if (!visited.has(schema)) limitIssues(schema);
  // Its Standard Schema method first tries an asynchronous schema synchronously, and drops that run's promise. If a
  // transform then throws, the rejection is unhandled and ends the function.
  const { data, error } = await schema.safeParseAsync(value);
  return error ? { issues: error.issues } : { value: data };
}

/**
 * zod collects an issue for every bad element, at hundreds of bytes each, and has no option for a limit. So this reaches
 * into `_zod`, once for each schema, and makes a list or a record that has failed stop collecting. The issues so far
 * already refuse it.
 */
function limitIssues(root: ZodSchema): void {
  const schemas = new Set([root]);
  for (const schema of schemas) {
    if (visited.has(schema)) continue;
    visited.add(schema);
    const { def } = schema._zod;
    if (COLLECTIONS.has(def.type) || (def.type === 'object' && (def.catchall || def.checks?.length))) limit(schema);
    if (def.type === 'intersection') markSides(schema);
    if (schemas.size < MOST_SCHEMAS) for (const part of partsOf(schema)) schemas.add(part);
  }
}

function markSides(intersection: ZodSchema): void {
  const sides = new Set(partsOf(intersection));
  for (const side of sides) {
    intersected.add(side);
    const wraps = side._zod.def.type !== 'object' && !COLLECTIONS.has(side._zod.def.type);
    if (wraps) for (const part of partsOf(side)) sides.add(part);
  }
}

function partsOf({ _zod: { def, innerType } }: ZodSchema): ZodSchema[] {
  return [innerType, ...Object.values(def), ...Object.values(def.shape ?? {})].flat().filter(isZod);
}

function limit(schema: ZodSchema): void {
  const internals = schema._zod;
  const { run } = internals;
  internals.run = (progress, context) => {
    const { issues } = progress;
    let count = 0;
    issues.push = (...more) => {
      for (const issue of more) {
        if (count > MOST_ISSUES) break;
        issues[issues.length] = issue;
        if (issue.code !== 'invalid_key' || !intersected.has(schema)) count += countWithInner(issue);
        if (count <= MOST_ISSUES) continue;
        // It stands for the dropped ones, which may be those that keep a refinement from running on the wrong type.
        issues[issues.length] = { code: 'custom', message: 'There may be more issues', continue: false };
        context.abortEarly = true;
      }
      return issues.length;
    };
    return run(progress, context);
  };
}

/** A union's issue holds those of each option. */
function countWithInner({ errors }: RawIssue): number {
  return Array.isArray(errors) ? errors.flat().reduce((sum: number, inner) => sum + countWithInner(inner), 1) : 1;
}
