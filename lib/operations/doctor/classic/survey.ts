import { BrokerError, type Told, told } from '../../../rocketmq/broker-error.ts';
import type { Cluster } from '../../../rocketmq/classic/cluster.ts';
import { type BrokerGroups, type BrokerInspector, inspectBroker } from '../../../rocketmq/classic/inspect.ts';
import type { RouteBroker } from '../../../rocketmq/classic/route.ts';
import { type Check, check } from '../check.ts';

/** A master that answers, and takes the credentials. */
export interface Master {
  name: string;
  address: string;
  release: number;
  settings: Told<Record<string, string>>;
  groups: Told<BrokerGroups>;
  inspector: BrokerInspector;
}

/** What the checks of topics and groups go by. */
export interface Survey {
  cluster: Cluster;
  /** The site has `endpoints` too, so messages travel over gRPC. */
  proxied: boolean;
  /** Groups that the bridge does not receive for. */
  draining: string[];
  masters: Master[];
  route(topic: string): Promise<Told<RouteBroker[]>>;
}

export async function surveyMaster(cluster: Cluster, name: string, address: string): Promise<Told<Master>> {
  const inspector = inspectBroker(cluster, name, address);
  const release = await told(inspector.release());
  if (release instanceof BrokerError) return release;
  const [settings, groups] = await Promise.all([told(inspector.settings()), told(inspector.groups())]);
  return { name, address, release, settings, groups, inspector };
}

/** The masters that answer, of those that have a topic, each with its number of readable queues. */
export function mastersIn({ masters }: Survey, route: Told<RouteBroker[]>): (Master & RouteBroker)[] {
  if (route instanceof BrokerError) return [];
  return route.flatMap((broker) =>
    masters.filter(({ name }) => name === broker.name).map((master) => ({ ...master, ...broker })),
  );
}

/** Undefined if the broker did not tell. */
export function settingOf({ settings }: Master, name: string): string | undefined {
  return settings instanceof BrokerError ? undefined : settings[name];
}

/** Says that something is not known, and why. */
export function untold(what: string, error: BrokerError): string {
  const cause = error.problem === 'credentials' ? 'These credentials may not read' : 'Doctor could not read';
  return `${cause} ${what}. ${error.message.replace(/ Check credentialsSecret\.$/, '')}`;
}

/** A right that could not be tried is not known to be missing. */
export function judgeRefusal(subject: string, { problem, message }: BrokerError): Check {
  if (problem === 'credentials') return check('problem', subject, message);
  return check('unchecked', subject, `Doctor could not try this user's rights. ${message}`);
}

export const namesOf = (brokers: { name: string }[]): string => brokers.map(({ name }) => name).join(', ');
