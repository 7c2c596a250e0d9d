import { LambdaClient } from '@aws-sdk/client-lambda';
import pLimit from 'p-limit';
import { createEmitter } from '../../aws/emf.ts';
import type { Platform } from '../../aws/platform.ts';
import {
  closeBreaker,
  type GroupState,
  isQuiet,
  statusOf,
  stillFailing,
  wantedMapping,
} from '../../core/group-state.ts';
import { OUTBOX_GROUP } from '../../core/held.ts';
import { createStores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import type { Topology } from '../../topology/topology.ts';
import { emitGroupGauges, emitOpenTickets } from './gauges.ts';
import { reconcile, type WantedMappings } from './mappings.ts';
import { probe } from './probe.ts';
import { sweep } from './sweep.ts';

export interface SupervisorEvent {
  /** Counting tickets takes most of a run's calls, and a local run has nobody to tell. */
  gauges?: boolean;
}

/** Every minute: switches the mappings to each group's wanted state, probes open breakers, and runs the sweep. */
export function createSupervisorHandler(
  topology: Topology,
  platform: Platform,
): (event: SupervisorEvent) => Promise<void> {
  const stores = createStores(platform);
  const { clock, log, groupStates } = stores;
  const emit = createEmitter(platform, topology.prefix);
  const lambda = new LambdaClient(platform.aws);
  // Lambda's control plane takes 15 calls a second for the whole account.
  const fewAtOnce = pLimit(2);
  const switchMappings = (wanted: WantedMappings): Promise<void> => fewAtOnce(() => reconcile(lambda, wanted, log));

  /** Without a state, DynamoDB is failing, and every receive would be wasted. */
  function switchGroup(group: GroupTopology, state: GroupState | undefined): Promise<void> {
    const wanted = state ? wantedMapping(state, group.mapping.maxConcurrency, clock.now()) : { enabled: false };
    return switchMappings({ functionName: group.function.name, queueNames: [group.queue.name], ...wanted });
  }

  async function probeGroup(group: GroupTopology): Promise<void> {
    const verdict = await probe(stores, lambda, group);
    const now = clock.now();
    const state = await groupStates.update(group.group, (current) => {
      if (verdict === 'failing') return stillFailing(current, now);
      return verdict === 'healthy' || isQuiet(current, now)
        ? closeBreaker(current, verdict === 'healthy', now)
        : undefined;
    });
    if (state.breaker) return;
    log.info('Breaker closed', {
      group: group.group,
      because: verdict === 'healthy' ? 'a probe succeeded' : 'nothing is left to probe with',
    });
    await switchGroup(group, state);
  }

  /** Probes use up receives, so in a long outage SQS redrives all that a queue had. What is held must then come back. */
  async function sweepGroups(running: GroupTopology[], probed: GroupTopology[]): Promise<void> {
    // If SQS fails, the probe reports it.
    const empty = await Promise.all(
      probed.map((group) =>
        stores
          .queues(group)
          .isEmpty('queue')
          .catch(() => false),
      ),
    );
    await sweep(
      stores,
      running,
      probed.filter((_, at) => empty[at]),
    );
  }

  function emitGauges(states: (GroupState | undefined)[]): Promise<unknown> {
    return Promise.all([
      ...topology.groups.map(({ group }, at) => states[at] && emitGroupGauges(emit, stores.table, group, states[at])),
      emitOpenTickets(emit, stores.table, OUTBOX_GROUP),
    ]);
  }

  return async ({ gauges = true }) => {
    const errors: unknown[] = [];
    const noted = (error: unknown): undefined => void errors.push(error);
    const states = await Promise.all(topology.groups.map(({ group }) => groupStates.get(group).catch(noted)));
    const groupsThatAre = (status: ReturnType<typeof statusOf>): GroupTopology[] =>
      topology.groups.filter((_, at) => states[at] && statusOf(states[at]) === status);
    const storeWorks = states.length === 0 || states.some(Boolean);
    const queueNames = topology.groups.map(({ deadLetterQueue }) => deadLetterQueue.name);

    await Promise.all([
      gauges && storeWorks && emitGauges(states).catch(noted),
      ...topology.groups.map((group, at) => switchGroup(group, states[at]).catch(noted)),
      switchMappings({ functionName: topology.drain.name, queueNames, enabled: storeWorks }).catch(noted),
    ]);
    await Promise.all([
      ...groupsThatAre('breaker-open').map((group) => probeGroup(group).catch(noted)),
      storeWorks && sweepGroups(groupsThatAre('running'), groupsThatAre('breaker-open')).catch(noted),
    ]);

    for (const error of errors) log.error('The supervisor could not finish a step', { error });
    if (errors.length > 0) throw errors[0];
    emit({}, { SupervisorHeartbeat: 1 });
  };
}
