import type * as z from 'zod/mini';

/** Undefined for text of any other shape, since a team's own code also writes to the topic and the logs. */
export function readJson<T>(schema: z.ZodMiniType<T>, text: string): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
