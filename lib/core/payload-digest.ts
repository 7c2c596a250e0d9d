import { digestBytes } from './digest.ts';

/**
 * Equal for payloads that are equal, whatever the order of their fields. It is stored, so the spelling below must
 * not change. A payload that cannot be compared gets its body's digest, so that it equals only the same bytes.
 */
export function payloadDigest(payload: unknown, bodyDigest: string): string {
  try {
    return digestBytes(spell(payload));
  } catch {
    return bodyDigest;
  }
}

function spell(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError('Only data can be compared.');
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(spell)}]`;
  if (value instanceof Uint8Array) return `bytes(${digestBytes(value)})`;
  if (value instanceof Set) return `set(${[...value].map(spell).sort()})`;
  if (value instanceof Map) return `map(${[...value].map(spell).sort()})`;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || prototype === Object.prototype) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${spell(field)}`).sort()}}`;
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return spell(value.toJSON());
  throw new TypeError('An instance of a class may have private fields.');
}
