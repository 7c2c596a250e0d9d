import type { Clock } from '../../core/clock.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import { mqadmin } from '../../rocketmq/broker-error.ts';
import { DEAD_LETTER_READER, deadLetterTopic } from '../../rocketmq/dead-letters.ts';
import { inNamespace } from '../../rocketmq/namespace.ts';
import { EARLIEST, type Reading } from '../../store/start-times.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import { DEFAULTS } from './broker-conf.ts';
import { type Check, check } from './check.ts';

/** For a site with gRPC alone, where the proxy chooses where a new group starts, and tells nobody. */
export interface Starts {
  groups: GroupTopology[];
  /** Undefined before the deploy that adds it, and `EARLIEST` if that deploy stored no times yet. */
  deployTime(reading: Reading): Promise<number | undefined>;
  clock: Clock;
}

/** What was skipped longer ago than a stock broker keeps messages is beyond help. */
const WORTH_SETTING_MS = DEFAULTS.fileReservedTime * 60 * MINUTE_MS;

const isNew = (deployedAt: number | undefined, clock: Clock): boolean =>
  deployedAt === undefined || clock.now() - deployedAt < WORTH_SETTING_MS;

export async function checkStart(namespace: string, reading: Reading, starts: Starts): Promise<Check[]> {
  const [group, topic] = [inNamespace(namespace, reading.group), inNamespace(namespace, reading.topic)];
  const subject = `start of ${group} on ${topic}`;
  const deployedAt = await starts.deployTime(reading);
  if (deployedAt === EARLIEST) return [];
  if (!isNew(deployedAt, starts.clock)) {
    return [check('ok', subject, 'cannot be set with gRPC alone, but the deploy that added it is days old')];
  }
  const start = starts.groups.find((each) => each.group === reading.group)?.start ?? 'deploy';
  const time = start === 'deploy' ? (deployedAt ?? starts.clock.now()) : start === 'earliest' ? EARLIEST : start;
  const where = time === EARLIEST ? 'the earliest message' : new Date(time).toISOString();
  const detail =
    'With gRPC alone the bridge cannot set it, so a new group may start at the end of its topic. Add nameServers to ' +
    `the site, or start the group at ${where} with the command below. Do not run it for a group that had offsets ` +
    `before this deploy, as one from Java has, since it could skip that backlog. "${mqadmin.progress(group, topic)}" shows them.`;
  return [check('warning', subject, detail, mqadmin.moveGroup(group, topic, time))];
}

/** For a group whose `%DLQ%` topic exists. One that comes later is still in memory when the bridge finds it. */
export async function checkDeadLetterStart(
  namespace: string,
  site: string,
  group: string,
  starts: Starts,
): Promise<Check[]> {
  const subscriptions = starts.groups.find((each) => each.group === group)?.subscriptions ?? [];
  const times = subscriptions
    .filter((each) => each.site === site)
    .map(({ topic }) => starts.deployTime({ group, site, topic }));
  if (!(await Promise.all(times)).every((time) => time !== EARLIEST && isNew(time, starts.clock))) return [];
  const [reader, topic] = [
    inNamespace(namespace, DEAD_LETTER_READER.group),
    inNamespace(namespace, deadLetterTopic(group)),
  ];
  const detail =
    'With gRPC alone the bridge cannot set it, so older dead letters may never become tickets. Add nameServers to the ' +
    'site before the first deploy, or run this once:';
  return [check('warning', `start of ${reader} on ${topic}`, detail, mqadmin.moveGroup(reader, topic, EARLIEST))];
}
