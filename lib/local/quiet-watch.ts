import { type Clock, systemClock } from '../core/clock.ts';
import type { PumpObserver } from '../lambda/bridge/pump-report.ts';

/** One long poll. A shorter silence says little: a receive also comes back empty after messages that it filtered. */
const QUIET_MS = 5_000;

/** A gRPC proxy does not tell a client its backlog, so that is judged from what the pumps receive. */
export interface QuietWatch extends Required<Pick<PumpObserver, 'onReceive'>> {
  isDry(group: string, topic: string): boolean;
}

/** `published` counts what this run has sent to the broker itself. */
export function createQuietWatch(published: () => number, clock: Clock = systemClock): QuietWatch {
  const emptyAt = new Map<string, number>();
  let activeAt = clock.now();
  let publishedThen = published();
  return {
    onReceive(group, topic, count) {
      if (count > 0 || published() !== publishedThen) activeAt = clock.now();
      else emptyAt.set(`${group} ${topic}`, clock.now());
      publishedThen = published();
    },
    isDry: (group, topic) =>
      published() === publishedThen && (emptyAt.get(`${group} ${topic}`) ?? 0) >= activeAt + QUIET_MS,
  };
}
