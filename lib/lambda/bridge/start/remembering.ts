/** Runs `work` once for each key, and shares its result. A failure is not kept, so the next call tries again. */
export function remembering<T>(): (key: string, work: () => Promise<T>) => Promise<T> {
  const results = new Map<string, Promise<T>>();
  return (key, work) => {
    const result =
      results.get(key) ??
      work().catch((error) => {
        results.delete(key);
        throw error;
      });
    results.set(key, result);
    return result;
  };
}
