import type { Resources } from '../aws/platform.ts';
import type { BrokerSettings } from '../topology/settings.ts';
import type { Topology } from '../topology/topology.ts';

/** Holds a producer's settings, as JSON. */
export const PRODUCER_VARIABLE = 'SPLASHDOWN_PRODUCER';

/** What a producer needs to know of its stage. */
export interface ProducerSettings extends Pick<Resources, 'stateTable' | 'bodyBucket'> {
  broker: BrokerSettings;
  transactionalTopics: string[];
}

/** A producer sends where the relay does: to the stage's first broker. */
export function producerVariables(
  { brokers, transactionalTopics }: Pick<Topology, 'brokers' | 'transactionalTopics'>,
  { stateTable, bodyBucket }: Pick<Resources, 'stateTable' | 'bodyBucket'>,
): Record<string, string> {
  const broker = Object.values(brokers)[0] as BrokerSettings;
  const settings: ProducerSettings = { stateTable, bodyBucket, broker, transactionalTopics };
  return { [PRODUCER_VARIABLE]: JSON.stringify(settings) };
}
