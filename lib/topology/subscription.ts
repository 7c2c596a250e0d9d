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

/** The broker takes tags or SQL92, never both, so with SQL the tags become part of it. */
export function filterFor(tags: string[], sql?: string): Filter {
  const everyTag = tags.includes('*');
  if (sql === undefined) return { type: 'tag', expression: everyTag ? '*' : tags.toSorted().join('||') };
  if (everyTag) return { type: 'sql', expression: sql };
  const list = tags.toSorted().map((tag) => `'${tag.replaceAll("'", "''")}'`);
  return { type: 'sql', expression: `(TAGS IS NOT NULL AND TAGS IN (${list.join(', ')})) AND (${sql})` };
}
