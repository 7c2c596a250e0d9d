import { digestBytes } from './digest.ts';
import { isNumberWrapper, isPlainObject, toSafeNumber } from './exact-number.ts';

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
  if (typeof value === 'string') return JSON.stringify(withoutScale(value));
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError('Only data can be compared.');
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(spell)}]`;
  if (value instanceof Uint8Array) return `bytes(${digestBytes(value)})`;
  if (value instanceof Set) return `set(${[...value].map(spell).sort()})`;
  if (value instanceof Map) return `map(${[...value].map(spell).sort()})`;
  if (isNumberWrapper(value)) return withoutScale(String(value));
  if (isPlainObject(value)) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${spell(field)}`).sort()}}`;
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return spell(value.toJSON());
  throw new TypeError('An instance of a class may have private fields.');
}

/** A decimal that a double cannot hold arrives as text, with the trailing zeros that a short one loses. */
function withoutScale(text: string): string {
  const isLongDecimal = text.length < 200 && /^-?\d+\.\d*0$/.test(text) && toSafeNumber(text) === undefined;
  return isLongDecimal ? text.replace(/\.?0+$/, '') : text;
}
