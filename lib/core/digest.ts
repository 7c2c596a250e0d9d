import { hash } from 'node:crypto';

/** 128 bits of SHA-256 in hex, which is legal in every AWS name and identifier. */
export function digestBytes(bytes: Uint8Array | string): string {
  return hash('sha256', bytes).slice(0, 32);
}

/** JSON keeps the parts apart, and keeps lone surrogates distinct where UTF-8 would merge them. */
export function digest(...parts: unknown[]): string {
  return digestBytes(JSON.stringify(parts));
}
