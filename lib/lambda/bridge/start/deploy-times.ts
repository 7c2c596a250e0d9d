import { deployTimeOf, EARLIEST, noteBegun, type Reading, storeDeployTime } from '../../../store/start-times.ts';
import type { StateTable } from '../../../store/state-table.ts';
import type { Topology } from '../../../topology/topology.ts';

/** A reading as a deploy has it. */
export interface DeployedReading extends Reading {
  /** It is received over gRPC with no name server, so the broker has chosen its offsets. */
  grpcAlone: boolean;
}

/** Also those that need no time today: a site can gain name servers, and a group can stop draining. */
export function deployedReadings({ groups, brokers, draining }: Topology): DeployedReading[] {
  return groups.flatMap(({ group, subscriptions }) =>
    subscriptions.map(({ site, topic }) => {
      return { group, site, topic, grpcAlone: !brokers[site]?.nameServers && !draining.includes(group) };
    }),
  );
}

export interface Deploy {
  /** In epoch milliseconds. */
  beganAt: number;
  before: DeployedReading[];
  after: DeployedReading[];
}

/**
 * Gives a time to each reading that has none. Nothing is ever changed or deleted, so a rollback, a second try and a
 * group that comes back all keep the earlier time.
 */
export async function storeDeployTimes(table: StateTable, { beganAt, before, after }: Deploy): Promise<void> {
  async function store(reading: Reading): Promise<void> {
    const alike = ({ group, topic }: Reading): boolean => group === reading.group && topic === reading.topic;
    const isDropped = ({ site }: Reading): boolean => !after.some((kept) => alike(kept) && kept.site === site);
    const itself = before.find((earlier) => alike(earlier) && earlier.site === reading.site);
    // A site that goes as another comes may only have been renamed.
    const forerunners = itself ? [itself] : before.filter((earlier) => alike(earlier) && isDropped(earlier));
    // One without a time was deployed before times were stored.
    const inherited = await Promise.all(forerunners.map(async (each) => (await deployTimeOf(table, each)) ?? EARLIEST));
    await storeDeployTime(table, reading, Math.min(beganAt, ...inherited));
    if (itself?.grpcAlone) await noteBegun(table, reading);
  }
  await Promise.all(after.map(store));
}
