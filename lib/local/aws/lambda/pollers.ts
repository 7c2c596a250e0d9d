import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../../core/clock.ts';
import type { Changes } from '../changes.ts';
import type { Functions } from './functions.ts';
import { type Batch, failedIds, type Mapping } from './mapping.ts';

export interface Delivery {
  functionName: string;
  event: { Records: object[] };
}

/** Returns the function's response. Throwing fails the batch: without `proceed`, that is a throttled invocation. */
export type DeliveryWrapper = (delivery: Delivery, proceed: () => Promise<unknown>) => unknown;

export interface Pollers {
  /** Delivers until nothing is due now, and every delivery has ended. */
  settle(): Promise<void>;
  /** Whether a delivery, or any other invocation, is under way. */
  isBusy(): boolean;
  /** When an enabled mapping next has something to deliver, in epoch milliseconds. */
  nextDeliveryAt(): number | undefined;
  /** Delivers as the clock goes, until the signal aborts and the deliveries under way have ended. */
  run(signal: AbortSignal): Promise<void>;
  /** Puts the wrapper between the receive and the invocation, in place of any other. Undefined removes it. */
  wrapDeliveries(wrapper: DeliveryWrapper | undefined): void;
}

/** What Lambda starts a queue's mapping with. It scales up from there, which is not imitated. */
const DEFAULT_CONCURRENCY = 5;

export function createPollers(mappings: Mapping[], functions: Functions, clock: Clock, changes: Changes): Pollers {
  let wrapper: DeliveryWrapper | undefined;
  let underWay = 0;

  const hasRoom = ({ enabled, running, maxConcurrency = DEFAULT_CONCURRENCY }: Mapping): boolean =>
    enabled && running < maxConcurrency;
  const isDue = (mapping: Mapping): boolean => hasRoom(mapping) && (mapping.source.dueAt() ?? Infinity) <= clock.now();

  async function deliver(mapping: Mapping, { records, ids, finish }: Batch): Promise<void> {
    const { functionName } = mapping;
    const event = { Records: records };
    const proceed = (): Promise<unknown> => functions.invoke(functionName, event);
    mapping.running++;
    underWay++;
    let failed = new Set(ids);
    try {
      // A function that makes no call would otherwise keep the event loop from ever turning.
      await nextTurn();
      failed = failedIds(await (wrapper ? wrapper({ functionName, event }, proceed) : proceed()), ids);
    } catch {
      // The whole batch has failed, and the function's onError has been told.
    }
    finish(failed);
    mapping.running--;
    underWay--;
    changes.announce();
  }

  function startDue(): void {
    // A receive can redrive messages to a queue whose mapping has already been looked at.
    for (let mapping = mappings.find(isDue); mapping; mapping = mappings.find(isDue)) {
      const batch = mapping.source.take();
      if (batch.ids.length > 0) void deliver(mapping, batch);
    }
  }

  function earliest(among: Mapping[]): number | undefined {
    const times = among.flatMap(({ source }) => source.dueAt() ?? []);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  return {
    async settle() {
      for (startDue(); underWay > 0; startDue()) await changes.next();
    },
    isBusy: () => underWay > 0 || functions.isBusy(),
    nextDeliveryAt: () => earliest(mappings.filter(({ enabled }) => enabled)),
    async run(signal) {
      while (!signal.aborted) {
        startDue();
        await changes.next(earliest(mappings.filter(hasRoom)), signal);
      }
      while (underWay > 0) await changes.next();
    },
    wrapDeliveries(next) {
      wrapper = next;
    },
  };
}
