import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';

/** Makes `Math.random` and `randomUUID` follow the seed, for the product and the simulation alike. */
export function seedProcess(seed: number): void {
  // The generator is sfc32. The hash keeps neighbouring seeds from starting alike.
  const start = crypto.createHash('md5').update(String(seed)).digest();
  let [a, b, c, count] = [0, 4, 8, 12].map((at) => start.readInt32BE(at));
  function draw(): number {
    const result = (a + b + count) | 0;
    count = (count + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result >>> 0;
  }
  const hex = () => draw().toString(16).padStart(8, '0');
  Math.random = () => draw() / 2 ** 32;
  crypto.randomUUID = () => (hex() + hex() + hex() + hex()).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  syncBuiltinESMExports();
}

export const chance = (probability: number) => Math.random() < probability;
export const between = (least: number, most: number) => least + Math.floor(Math.random() * (most - least + 1));
export const oneOf = <T>(choices: readonly T[]) => choices[between(0, choices.length - 1)];

export function shuffled<T>(items: readonly T[]): T[] {
  const placed = items.map((item) => ({ item, place: Math.random() }));
  return placed.sort((a, b) => a.place - b.place).map(({ item }) => item);
}
