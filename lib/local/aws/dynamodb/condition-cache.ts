import QuickLRU from 'quick-lru';

interface ParserContext {
  attrNames?: Record<string, string>;
  attrVals?: Record<string, object>;
  unusedAttrNames: Record<string, true>;
  unusedAttrVals: Record<string, true>;
}

/** Gives a tree that holds the request's own value objects, or the text of an error. */
export type ParseCondition = (expression: string, options: { context: ParserContext }) => unknown;

type Values = ParserContext['attrVals'];

const PLACEHOLDERS = /[#:]\w+/g;
/** The parser judges these by their values, and all else by the values' types. */
const READS_VALUES = /between|attribute_type/i;

/** The same parser, which reads a condition once for each choice of names and of types. */
export function cachingConditions(parse: ParseCondition): ParseCondition {
  const known = new QuickLRU<string, (values: Values) => unknown>({ maxSize: 500 });
  return (expression, options) => {
    if (READS_VALUES.test(expression)) return parse(expression, options);
    const { attrNames, attrVals, unusedAttrNames, unusedAttrVals } = options.context;
    const used = expression.match(PLACEHOLDERS) ?? [];
    const key = JSON.stringify([
      expression,
      used.map((name) => attrNames?.[name] ?? Object.keys(attrVals?.[name] ?? {})),
    ]);
    const build = known.get(key);
    if (build) {
      for (const name of used) delete (name.startsWith('#') ? unusedAttrNames : unusedAttrVals)[name];
      return build(attrVals);
    }
    const tree = parse(expression, options);
    const names = new Map(Object.entries(attrVals ?? {}).map(([name, value]) => [value, name]));
    if (typeof tree === 'object') known.set(key, builderOf(tree, names));
    return tree;
  };
}

/** Makes copies of a tree, with another request's values in the places of those that `names` has. */
function builderOf(node: unknown, names: Map<object, string>): (values: Values) => unknown {
  if (typeof node !== 'object' || node === null) return () => node;
  const name = names.get(node);
  if (name) return (values) => values?.[name];
  const parts = Object.entries(node).map(([field, part]) => [field, builderOf(part, names)] as const);
  if (Array.isArray(node)) return (values) => parts.map(([, build]) => build(values));
  const prototype = Object.getPrototypeOf(node);
  return (values) => {
    const copy = Object.create(prototype);
    for (const [field, build] of parts) copy[field] = build(values);
    return copy;
  };
}
