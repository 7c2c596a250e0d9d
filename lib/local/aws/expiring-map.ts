import type { Clock } from '../../core/clock.ts';

export interface ExpiringMap<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): void;
}

/** Unlike a cache, it never forgets an entry early. */
export function createExpiringMap<Value>(clock: Clock, lifetimeMs: number): ExpiringMap<Value> {
  const entries = new Map<string, { value: Value; expiresAt: number }>();
  let pruneAt = clock.now() + lifetimeMs;
  return {
    get(key) {
      const entry = entries.get(key);
      return entry && entry.expiresAt > clock.now() ? entry.value : undefined;
    },
    set(key, value) {
      const now = clock.now();
      if (now >= pruneAt) {
        for (const [old, { expiresAt }] of entries) if (expiresAt <= now) entries.delete(old);
        pruneAt = now + lifetimeMs;
      }
      entries.set(key, { value, expiresAt: now + lifetimeMs });
    },
  };
}
