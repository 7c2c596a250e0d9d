import { isPlainObject } from '../../core/exact-number.ts';

type Container = Record<PropertyKey, unknown>;

export interface Survey {
  /** Each counted once, however many references lead to it. */
  values: number;
  /** The objects and lists that are reached in more than one way. */
  shared: Set<object>;
}

export interface MeteredView {
  view: unknown;
  /** Ends the metering, and puts the real objects back wherever the schema passed a view on to its output. */
  close(output: unknown): unknown;
}

const TARGET = Symbol('target');

export function survey(root: unknown): Survey {
  const shared = new Set<object>();
  const seen = new Set(isContainer(root) ? [root] : []);
  let values = 1;
  for (const container of seen) {
    for (const value of Array.isArray(container) ? container : Object.values(container)) {
      values++;
      if (isContainer(value)) (seen.has(value) ? shared : seen).add(value);
    }
  }
  return { values, shared };
}

/** A view of a decoded body that tells `onRead` of each field and element that is read. `onRead` throws to stop it. */
export function meteredView(root: unknown, shared: Set<object>, onRead: (value: unknown) => void): MeteredView {
  // A schema knows a cycle by identity, so a shared object keeps one view. All other views are soon garbage.
  const views = new Map<object, object>();
  let open = true;

  const handler: ProxyHandler<Container> = {
    get(target, key) {
      if (key === TARGET) return target;
      const value = target[key];
      if (!open || !Object.prototype.propertyIsEnumerable.call(target, key)) return value;
      onRead(value);
      // The language forbids a proxy to give anything but the real field of a frozen object.
      return isContainer(value) && !Object.isFrozen(target) ? viewOf(value) : value;
    },
  };

  function viewOf(container: Container): object {
    const view = views.get(container) ?? new Proxy(container, handler);
    if (shared.has(container)) views.set(container, view);
    return view;
  }

  return {
    view: isContainer(root) ? viewOf(root) : root,
    close(output) {
      open = false;
      return withoutViews(output);
    },
  };
}

function withoutViews(output: unknown): unknown {
  const made = new Set<object>();
  const real = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
    const target = (value as Container)[TARGET];
    if (!target) made.add(value);
    return target ?? value;
  };
  const result = real(output);
  for (const object of made) {
    if (object instanceof Map) for (const [key, value] of object) object.set(key, real(value));
    for (const key of Array.isArray(object) ? object.keys() : Object.keys(object)) {
      const value = (object as Container)[key];
      const target = real(value);
      // A frozen output keeps its views, which now read as the real objects do.
      if (!Object.is(target, value)) Reflect.set(object, key, target);
    }
  }
  return result;
}

function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null && (Array.isArray(value) || isPlainObject(value));
}
