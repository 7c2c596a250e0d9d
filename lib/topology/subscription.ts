export interface Filter {
  type: 'tag' | 'sql';
  expression: string;
}

export const EVERY_MESSAGE: Filter = { type: 'tag', expression: '*' };

/** What one pump of the bridge receives. */
export interface Subscription {
  site: string;
  topic: string;
  filter: Filter;
}

/** The tags that a consumer's routes take from one of its topics. */
export function tagsOf(routes: readonly { topic?: string; tag: string }[], topic: string): string[] {
  return [...new Set(routes.filter((route) => (route.topic ?? topic) === topic).map(({ tag }) => tag))];
}

/** The broker takes tags or SQL92, never both, so with SQL the tags become part of it. */
export function filterFor(tags: string[], sql?: string): Filter {
  const everyTag = tags.includes('*');
  if (sql === undefined) return { type: 'tag', expression: everyTag ? '*' : tags.toSorted().join('||') };
  if (everyTag) return { type: 'sql', expression: sql };
  const list = tags.toSorted().map((tag) => `'${tag.replaceAll("'", "''")}'`);
  return { type: 'sql', expression: `(TAGS IS NOT NULL AND TAGS IN (${list.join(', ')})) AND (${sql})` };
}
