import type { Filter } from '../../topology/subscription.ts';
import { compileSql92 } from './sql92.ts';

export interface Filterable {
  tag: string;
  properties: Record<string, string>;
  keys?: string[];
}

/** Throws an `InputError` for SQL92 that is not valid. */
export function compileFilter({ type, expression }: Filter): (message: Filterable) => boolean {
  if (type === 'sql') {
    const matches = compileSql92(expression);
    // The broker keeps the tag and the keys among the properties.
    return ({ tag, keys = [], properties }) =>
      matches({ ...properties, ...(tag && { TAGS: tag }), ...(keys.length > 0 && { KEYS: keys.join(' ') }) });
  }
  if (expression === '*' || expression === '') return () => true;
  const tags = new Set(expression.split('||').map((tag) => tag.trim()));
  return ({ tag }) => tags.has(tag);
}

export function matchesFilter(filter: Filter, message: Filterable): boolean {
  return compileFilter(filter)(message);
}
