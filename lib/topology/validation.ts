import * as z from 'zod';
import { type Duration, isDuration, type Seconds, toSeconds } from '../core/duration.ts';
import { InputError } from '../core/errors.ts';

/** Checks what a user wrote. The error has one line per mistake: the file, the place in it, and the cause. */
export function validate<Schema extends z.ZodType>(file: string, schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  throw new InputError(result.error.issues.map((issue) => `${file}: ${explain(issue)}`).join('\n'));
}

function explain(issue: z.core.$ZodIssue): string {
  const place = z.core.toDotPath(issue.path);
  if (issue.code === 'unrecognized_keys') {
    const names = issue.keys.map((key) => z.core.toDotPath([...issue.path, key])).join(', ');
    return `${names} is not an option. ${issue.message}`;
  }
  if (issue.code === 'invalid_key') return `${place} is not a usable name: ${issue.issues[0]?.message}.`;
  if (issue.input === undefined) return `${place} is missing (${issue.message}).`;
  const shown = typeof issue.input === 'object' ? 'not valid' : JSON.stringify(issue.input);
  return `${place || 'the default export'} is ${shown}, but ${issue.message.replace(/^(Invalid \w+|Too \w+): /, 'we ')}.`;
}

/** An object that refuses unknown keys and lists the known ones, so that a typo cannot pass as a default. */
export function options<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = `Use ${Object.keys(shape).join(', ')}.`;
  return z.strictObject(shape, { error: (issue) => (issue.code === 'unrecognized_keys' ? known : undefined) });
}

/** `limit` says why a duration outside the bounds is refused. */
export function duration(least: Seconds, most: Seconds, limit: string): z.ZodType<Duration, Duration> {
  return z
    .custom<Duration>(isDuration, 'a duration is a whole number and a unit, such as "10s", "5m" or "2h"')
    .refine((value) => toSeconds(value) >= least && toSeconds(value) <= most, limit);
}

export function rocketMqName(longest: number): z.ZodString {
  return z
    .string()
    .regex(new RegExp(`^[\\w%|-]{1,${longest}}$`), `RocketMQ allows 1 to ${longest} letters, digits and %|_-`);
}
