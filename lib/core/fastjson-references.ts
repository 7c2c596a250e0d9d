import { clip } from './error-report.ts';

// fastjson writes an object once. Wherever it occurs again, it writes {"$ref": path}:
//
//   $.lines[0].product   from the root. A backslash escapes the next character, and [501] is also a map's key.
//   @                    the object or list that holds the reference
//   ..                   the one that holds that
//
// Any other "$ref", such as JSON Schema's "#/$defs/line", is data.

type Container = Record<string | number, unknown>;

interface Reference {
  path: string;
  holder: Container;
  key: string | number;
  /** What holds the holder. */
  parent: Container;
}

const PATH = /^(?:@$|\.\.$|\$$|\$[.[])/;
const STEP = /\.((?:[^.[\\]|\\.)*)|\[(-?\d+)\]/sy;
/** fastjson itself never refers to a reference. */
const LONGEST_CHAIN = 100;

/** Replaces each reference in freshly parsed JSON with its target, in place. */
export function resolveReferences(root: unknown): void {
  if (!isContainer(root)) return;
  const rootPath = pathOf(root);
  if (rootPath !== undefined) throw leadsNowhere(rootPath);
  const references = findReferences(root);

  function targetOf({ path, holder, parent }: Reference, chain: number): unknown {
    if (path === '@') return holder;
    if (path === '..') return parent;
    let target: unknown = root;
    for (const step of stepsOf(path)) {
      // Own fields only, so that no path reaches a prototype.
      if (!isContainer(target) || !Object.prototype.propertyIsEnumerable.call(target, step)) throw leadsNowhere(path);
      target = target[step];
      const next = references.get(target);
      if (next && chain === LONGEST_CHAIN) throw leadsNowhere(path);
      if (next) target = resolve(next, chain + 1);
    }
    return target;
  }

  function resolve(reference: Reference, chain: number): unknown {
    const target = targetOf(reference, chain);
    // The holder owns the field, so even one named __proto__ is assigned as data.
    reference.holder[reference.key] = target;
    return target;
  }

  for (const reference of references.values()) resolve(reference, 0);
}

/** By the object that stands in for the target. */
function findReferences(root: Container): Map<unknown, Reference> {
  const references = new Map<unknown, Reference>();
  function search(holder: Container, parent: Container): void {
    for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
      const value = holder[key];
      if (!isContainer(value)) continue;
      const path = pathOf(value);
      if (path === undefined) search(value, holder);
      else references.set(value, { path, holder, key, parent });
    }
  }
  search(root, root);
  return references;
}

function pathOf(value: Container): string | undefined {
  const path = value.$ref;
  return typeof path === 'string' && PATH.test(path) && Object.keys(value).length === 1 ? path : undefined;
}

function stepsOf(path: string): string[] {
  const steps: string[] = [];
  for (STEP.lastIndex = 1; STEP.lastIndex < path.length; ) {
    const match = STEP.exec(path);
    if (!match) throw leadsNowhere(path);
    const [, name = '', index] = match;
    steps.push(index ?? (name.includes('\\') ? name.replace(/\\(.)/gs, '$1') : name));
  }
  return steps;
}

export function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}

function leadsNowhere(path: string): SyntaxError {
  return new SyntaxError(
    `The fastjson reference ${JSON.stringify(clip(path, 200))} leads to nothing in the body. ` +
      'Have the producer write without references, or use a decode function if this is data.',
  );
}
