import type { ReplayRequest } from '../core/replay-run.ts';
import type { Operations } from '../operations/operations.ts';
import type { GroupOverview } from '../operations/results.ts';
import type { Stage } from '../operations/stage.ts';
import { ownerNamed } from '../operations/ticket-owner.ts';
import { type Arrivals, type BacklogSample, bucketArrivals, withSample } from './charts.ts';
import type { ReplayRunner, WatchedRun } from './replay-runner.ts';

export interface Overview {
  /** The stack's name. */
  name: string;
  operator: string;
  now: number;
  groups: (GroupOverview & { backlogs: BacklogSample[]; pausable: boolean })[];
}

/** What the page can call: the operations, with replays that run in the background, and data for the charts. */
export interface ConsoleApi extends Omit<Operations, 'overview' | 'createReplay' | 'runReplay'> {
  overview(): Promise<Overview>;
  arrivals(group: string): Promise<Arrivals>;
  replays(): Promise<WatchedRun[]>;
  /** Returns the run's ID at once. */
  startReplay(request: ReplayRequest): Promise<string>;
  resumeReplay(id: string): Promise<void>;
  stopReplay(id: string): Promise<void>;
}

export function createConsoleApi(stage: Stage, operations: Operations, runner: ReplayRunner): ConsoleApi {
  const { clock } = stage.platform;
  const backlogs = new Map<string, BacklogSample[]>();
  return {
    ...operations,

    async overview() {
      const found = await operations.overview();
      const now = clock.now();
      const groups = found.map((group) => {
        const samples = withSample(backlogs.get(group.group) ?? [], {
          at: now,
          backlog: group.backlog + group.inFlight,
        });
        backlogs.set(group.group, samples);
        return { ...group, backlogs: samples, pausable: ownerNamed(stage, group.group).group !== undefined };
      });

      return { name: stage.topology.prefix, operator: stage.operator, now, groups };
    },

    async arrivals(group) {
      const { tickets, cursor } = await operations.list({ group }, { limit: 500 });
      const times = tickets.map(({ heldAt }) => heldAt);
      return bucketArrivals(times, cursor !== undefined, clock.now());
    },

    async startReplay(request) {
      const { id } = await operations.createReplay(request);
      runner.start(id);
      return id;
    },
    resumeReplay: runner.resume,
    stopReplay: runner.stop,
    replays: runner.list,
  };
}
