import { type Item, stamp } from '../../core/item.ts';
import type { BrokerQueues, KeepQueues } from '../../core/outgoing-message.ts';
import type { BrokerSettings } from '../../topology/settings.ts';
import { type StateTable, toItem } from '../state-table.ts';
import { OUTBOX_ITEMS } from './outbox-row.ts';

type Kept = Item & { brokers: BrokerQueues[] };

export const KEPT_QUEUES = `${OUTBOX_ITEMS}queues#`;

/**
 * A broker that is down vanishes from the route, so only a record tells every sender that its queues still count.
 * `home` is the stage's first site. Its record outlasts a change of its name or its addresses.
 */
export function keepQueuesIn(table: StateTable, home: Pick<BrokerSettings, 'nameServers'> | undefined): KeepQueues {
  async function record(first: Kept): Promise<Kept> {
    const write = table.swap(undefined, first);
    return toItem<Kept>((await table.write([write])).get(write)) ?? first;
  }

  return async (nameServers, topic, current) => {
    // Only a replay goes to another site.
    const isHome = nameServers.join() === home?.nameServers?.join();
    const key = { pk: KEPT_QUEUES + topic, sk: isHome ? 'home' : nameServers.toSorted().join(';') };
    const { brokers } = (await table.get<Kept>(key)) ?? (await record(stamp<Kept>({ ...key, brokers: current })));
    const typedKey = JSON.stringify({ pk: { S: key.pk }, sk: { S: key.sk } });
    const command = `aws dynamodb delete-item --table-name ${table.name} --key '${typedKey}'`;
    return { brokers, howToReset: `let the topic's consumers catch up, and have the queues chosen anew: ${command}` };
  };
}
