import { InputError } from '../../../core/errors.ts';
import type { GroupSubscription } from '../../../rocketmq/delivery.ts';
import { isGroupTopic } from '../../../rocketmq/namespace.ts';
import { EARLIEST, startTimeOf } from '../../../store/start-times.ts';
import type { StateTable } from '../../../store/state-table.ts';
import type { Topology } from '../../../topology/topology.ts';
import { remembering } from './remembering.ts';

/** Gives each source's start in epoch milliseconds. It throws rather than guess, and the queues that asked wait. */
export function startTimes(
  { groups }: Topology,
  table: () => Promise<StateTable>,
): (source: GroupSubscription) => Promise<number> {
  const once = remembering<number>();
  const lazy: Pick<StateTable, 'get'> = { get: async (key) => (await table()).get(key) };

  async function read(source: GroupSubscription): Promise<number> {
    const group = groups.find((each) => each.group === source.group);
    if (!group || isGroupTopic(source.topic)) return EARLIEST;
    const waits = `The group ${source.group} waits for the time of the deploy that added ${source.topic} at ${source.site}`;
    const time = await startTimeOf(lazy, group, source).catch((cause) => {
      const check = "Check that the bridge's network has a way to DynamoDB.";
      throw new InputError(`${waits}, which cannot be read (${cause.message}). ${check}`, { cause });
    });
    if (time !== undefined) return time;
    const wayOut = `Deploy without --hotswap. If that does not help, set start in ${group.file} to a time or "earliest".`;
    throw new InputError(`${waits}, which the state table does not have. ${wayOut}`);
  }

  return (source) => once(`${source.group} ${source.site} ${source.topic}`, () => read(source));
}
