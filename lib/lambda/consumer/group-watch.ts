import { type FirstRun, readBreaker, stillCounting, type Tally } from '../../core/breaker.ts';
import { SECOND_MS } from '../../core/duration.ts';
import { type GroupState, openBreaker, RUNNING, statusOf } from '../../core/group-state.ts';
import type { Stores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';

/** One instance's view of its group's state, and its share of the breaker. */
export interface GroupWatch {
  /** The state as last seen. */
  readonly state: GroupState;
  /** Reads the state again if it is a few seconds old. It throws while DynamoDB fails. */
  refresh(): Promise<void>;
  /** DynamoDB failed, so the next invocation must find it working before it runs a handler. */
  distrust(): void;
  /** Counts a key's first run, with its error if it failed. */
  count(error?: string): void;
  /** Opens the breaker, and refunds the failures since `from`. */
  open(reason: string, from: number): Promise<void>;
  /** At the end of an invocation: shares the count, and opens the breaker if that is due. */
  share(): Promise<void>;
}

const REFRESH_MS = 5 * SECOND_MS;
const SHARE_FAILURES_MS = SECOND_MS;
const TALLIES_READ = 50;

export function createGroupWatch({ groupStates, clock, log }: Stores, { group, breaker }: GroupTopology): GroupWatch {
  let state = RUNNING;
  let tallies: Tally[] = [];
  let unshared: FirstRun[] = [];
  let readAt = Number.NEGATIVE_INFINITY;
  let sharedAt = Number.NEGATIVE_INFINITY;

  async function open(reason: string, from: number): Promise<void> {
    if (state.breaker) return;
    const now = clock.now();
    state = await groupStates.update(group, (current) => openBreaker(current, reason, from, now));
    log.error('Breaker open', { group, reason: state.breaker?.reason });
  }

  return {
    get state() {
      return state;
    },
    open,

    async refresh() {
      const now = clock.now();
      // A stopped group asks every time, or a batch that arrives just after a resume would be sent away.
      if (now - readAt < REFRESH_MS && statusOf(state) === 'running') return;
      ({ state, tallies } = await groupStates.read(group, breaker ? Math.max(TALLIES_READ, breaker.minimum) : 0));
      readAt = now;
    },

    distrust() {
      readAt = Number.NEGATIVE_INFINITY;
    },

    count(error) {
      if (breaker) unshared.push({ at: clock.now(), error });
    },

    async share() {
      if (!breaker) return;
      const now = clock.now();
      const healthyAt = state.healthyAt ?? 0;
      unshared = stillCounting(unshared, breaker, healthyAt, now);
      const { own, window, reasonToOpen } = readBreaker(unshared, tallies, breaker, healthyAt, now);

      // While nothing fails, nothing is written.
      const interval = own.failed > 0 ? SHARE_FAILURES_MS : REFRESH_MS;
      if (own.total === 0 || window.failed === 0 || (!reasonToOpen && now - sharedAt < interval)) return;
      unshared = [];
      sharedAt = now;
      tallies = [own, ...tallies];
      await groupStates.report(group, own);
      if (reasonToOpen) await open(reasonToOpen, window.from);
    },
  };
}
