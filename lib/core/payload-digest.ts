import { splitNumber } from 'lossless-json';
import { digestBytes } from './digest.ts';
import { isNumberWrapper, isPlainObject } from './exact-number.ts';
import { isLongNumber } from './json-numbers.ts';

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
  if (typeof value === 'string') return JSON.stringify(byValue(value));
  if (typeof value === 'function' || typeof value === 'symbol') throw new TypeError('Only data can be compared.');
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(spell)}]`;
  if (value instanceof Uint8Array) return `bytes(${digestBytes(value)})`;
  if (value instanceof Set) return `set(${[...value].map(spell).sort()})`;
  if (value instanceof Map) return `map(${[...value].map(spell).sort()})`;
  if (isNumberWrapper(value)) return byValue(String(value));
  if (isPlainObject(value)) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${spell(field)}`).sort()}}`;
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return spell(value.toJSON());
  throw new TypeError('An instance of a class may have private fields.');
}

/** A number that a double cannot hold arrives as text, in the spelling that a short one loses. */
function byValue(text: string): string {
  if (text.length < 16 || text.length > 200 || !isLongNumber(text)) return text;
  const { sign, digits, exponent } = splitNumber(text);
  return `${sign}${digits[0]}.${digits.slice(1)}0e${exponent}`;
}
