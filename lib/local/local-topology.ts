import type { Project } from '../project/project.ts';
import type { Connection } from '../rocketmq/connection.ts';
import type { Settings } from '../topology/settings.ts';
import { deriveTopology, stageSettings, type Topology } from '../topology/topology.ts';

/**
 * The topology of a local run, which may have only some of the project's groups. A production stage's overrides,
 * such as the address of a real service, apply only when that stage is named.
 */
export function localTopology({ settings, consumers }: Project, named?: string): Topology {
  const name = named ?? defaultStage(settings);
  const stage = stageSettings(settings, name);
  const running = stage.production && !named ? [] : consumers.map(({ consumer }) => consumer.options.group);
  const groups = Object.fromEntries(Object.entries(stage.groups).filter(([group]) => running.includes(group)));
  const local = { ...stage, groups, draining: [], bridge: { ...stage.bridge, shards: 1 } };
  return deriveTopology({ ...settings, stages: { [name]: local } }, name, consumers);
}

function defaultStage({ stages }: Settings): string {
  const names = Object.keys(stages);
  return names.find((name) => name === 'dev') ?? names.find((name) => !stages[name]?.production) ?? names[0] ?? 'dev';
}

export type Rows = Record<string, Record<string, unknown>[]>;

/** What the local tables start with. */
export function startingRows({ tables }: Settings): Rows {
  return Object.fromEntries(Object.entries(tables).map(([table, { rows }]) => [table, rows]));
}

/** All sites become one broker, without TLS or credentials. No deploy adds a local group, so it has no such start. */
export function onOneBroker(topology: Topology, { endpoints, nameServers }: Connection): Topology {
  const [site = 'main'] = Object.keys(topology.brokers);
  const groups = topology.groups.map((group) => {
    const byTopic = new Map(group.subscriptions.map((subscription) => [subscription.topic, { ...subscription, site }]));
    const start = group.start === 'deploy' ? 'earliest' : group.start;
    return { ...group, start, subscriptions: [...byTopic.values()] };
  });
  const addresses = { ...(endpoints.length > 0 && { endpoints }), ...(nameServers.length > 0 && { nameServers }) };
  return { ...topology, groups, brokers: { [site]: { ...addresses, tls: false, namespace: '' } } };
}
