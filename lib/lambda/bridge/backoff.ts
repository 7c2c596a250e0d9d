/** A quarter of a second after the first failure, and at most ten. */
export function backoffMs(failures: number): number {
  return Math.min(250 * 2 ** (failures - 1), 10_000);
}
