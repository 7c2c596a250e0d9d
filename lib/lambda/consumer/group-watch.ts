import type { BreakerView } from '../../core/attempts.ts';
import {
  type FirstRun,
  isLeaning,
  reasonToOpen,
  recentWindow,
  sharing,
  stillCounting,
  type Tally,
  tallyOf,
} from '../../core/breaker.ts';
import { MINUTE_MS, SECOND_MS } from '../../core/duration.ts';
import { afterTrouble, type GroupState, openBreaker, RUNNING, statusOf } from '../../core/group-state.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** One instance's view of its group's state, and its share of the breaker. */
export interface GroupWatch {
  /** The state as last seen. */
  readonly state: GroupState;
  view(): BreakerView;
  /** Reads the state again if it is a few seconds old. It throws while DynamoDB fails. */
  refresh(): Promise<void>;
  /** DynamoDB failed, so the next invocation must find it working before it runs a handler. */
  distrust(): void;
  /** Counts a key's first run, with its error if it failed. */
  count(startedAt: number, error?: string): void;
  /** Opens the breaker, and refunds the failures since `from`. */
  open(reason: string, from: number): Promise<void>;
  /** Shares the count with the other instances, and opens the breaker if that is due. */
  share(): Promise<void>;
}

const NEVER = Number.NEGATIVE_INFINITY;
const REFRESH_MS = 5 * SECOND_MS;
const TALLIES_READ = 50;
/** Failures that are further apart than a message's back-off are not one spell of trouble. */
const SPELL_GAP_MS = 10 * MINUTE_MS;

export function createGroupWatch({ groupStates, clock, log }: Stores, { group, breaker }: GroupTopology): GroupWatch {
  const talliesRead = breaker ? Math.max(TALLIES_READ, breaker.minimum) : 0;
  let state = RUNNING;
  let tallies: Tally[] = [];
  let unshared: FirstRun[] = [];
  let [readAt, sharedAt] = [NEVER, NEVER];
  let trouble = { from: NEVER, until: NEVER };

  async function open(reason: string, from: number): Promise<void> {
    if (state.breaker) return;
    const now = clock.now();
    let opened: GroupState | undefined;
    state = await groupStates.update(group, (current) => {
      opened = openBreaker(current, reason, from, now);
      return opened;
    });
    if (opened) log.error('Breaker open', { group, reason: opened.breaker?.reason });
  }

  function breakerState(): BreakerView['state'] {
    if (state.breaker) return 'open';
    if (!breaker) return 'off';
    const now = clock.now();
    const window = recentWindow([tallyOf(unshared, now), ...tallies], breaker, state.healthyAt ?? 0, now);
    return isLeaning(window, breaker, now) ? 'leaning' : 'closed';
  }

  return {
    get state() {
      return state;
    },
    open,
    view: () => ({ outages: state.outages, resumedAt: state.resumedAt ?? 0, state: breakerState() }),

    async refresh() {
      const now = clock.now();
      // A stopped group asks every time, or a batch that arrives just after a resume would be sent away.
      if (now - readAt < REFRESH_MS && statusOf(state) === 'running') return;
      ({ state, tallies } = await groupStates.read(group, talliesRead));
      if (trouble.until - trouble.from >= MINUTE_MS) {
        state = await groupStates.update(group, (current) => afterTrouble(current, now));
        trouble = { from: NEVER, until: NEVER };
      }
      readAt = now;
    },

    distrust() {
      const now = clock.now();
      readAt = NEVER;
      trouble = { from: now - trouble.until > SPELL_GAP_MS ? now : trouble.from, until: now };
    },

    count(startedAt, error) {
      if (breaker && !state.breaker) unshared.push({ startedAt, at: clock.now(), error });
    },

    async share() {
      if (!breaker || state.breaker) return;
      const now = clock.now();
      const windowOf = (all: Tally[]): ReturnType<typeof recentWindow> =>
        recentWindow(all, breaker, state.healthyAt ?? 0, now);
      unshared = stillCounting(unshared, breaker, state.healthyAt ?? 0, now);
      const own = tallyOf(unshared, now);
      const step = sharing(own, windowOf([own, ...tallies]), breaker, now - sharedAt);
      if (step === 'keep') return;

      await groupStates.report(group, own);
      unshared = [];
      sharedAt = now;
      tallies = [own, ...tallies];
      if (step === 'write') return;
      // Read after the write, so that the last of several instances sees the failures of all.
      ({ state, tallies } = await groupStates.read(group, talliesRead, { consistent: true }));
      const window = windowOf(tallies);
      const reason = reasonToOpen(window, breaker);
      if (reason) await open(reason, window.from);
    },
  };
}
