// What doctor asks over the classic protocol. None of it changes anything, so there is no pull here: a pull creates
// its group, and on 5.x uses up a pending reset of the offset.
import * as z from 'zod/mini';
import { inNamespace } from '../namespace.ts';
import type { Bounds } from '../queue-reader.ts';
import { bodyOf, jsonBody, offsetIn } from './answers.ts';
import type { Cluster } from './cluster.ts';
import { ANSWER, REQUEST, VERSION } from './codes.ts';
import { explainAnswer } from './explain.ts';
import type { RouteBroker } from './route.ts';

const ASK = { byKey: 12, maxOffset: 30, minOffset: 31, allBrokers: 106, allGroups: 201 } as const;
const INVALID_PARAMETER = 29;
const NO_SUCH_QUEUE = 2 ** 31 - 1;
const ROLLED_BACK = 12;

const groupsSchema = z.object({
  subscriptionGroupTable: z.record(z.string(), z.object({ consumeEnable: z.optional(z.boolean()) })),
});
const brokersSchema = z.object({
  brokerAddrTable: z.record(
    z.string(),
    z.object({ cluster: z.string(), brokerAddrs: z.record(z.string(), z.string().check(z.regex(/^\S+:\d{1,5}$/))) }),
  ),
});

export type BrokerSet = Pick<RouteBroker, 'name' | 'cluster' | 'master' | 'slaves'>;

/** By their names on the broker. */
export type BrokerGroups = Map<string, { mayConsume: boolean }>;

/** Topics and groups are named as in the settings. Failures are thrown as `BrokerError`. */
export interface BrokerInspector {
  /** The ordinal of its release. Valid credentials are all that this needs. */
  release(): Promise<number>;
  /** They can hold passwords. */
  settings(): Promise<Record<string, string>>;
  groups(): Promise<BrokerGroups>;
  /** Throws unless the ACL lets this user pull the topic as the group. Neither need exist. */
  checkReading(group: string, topic: string): Promise<void>;
  /** Throws unless this user may send to the topic. The topic must exist, or the broker may create it. */
  checkWriting(topic: string): Promise<void>;
  bounds(topic: string, queue: number): Promise<Bounds>;
}

export function inspectBroker(cluster: Cluster, brokerName: string, address: string): BrokerInspector {
  const { namespace, clientId } = cluster;
  let release: Promise<number> | undefined;

  const inspector: BrokerInspector = {
    release() {
      const body = jsonBody({ clientID: clientId, producerDataSet: [], consumerDataSet: [] });
      release ??= cluster.call(address, { code: REQUEST.heartbeat, body }).then(({ version }) => version);
      return release;
    },

    async settings() {
      const { body } = await cluster.call(address, { code: REQUEST.brokerSettings });
      return Object.fromEntries(
        [...body.toString().matchAll(/^(\w+)=(.*)$/gm)].map(([, name, value]) => [name, value]),
      );
    },

    async groups() {
      const answer = await cluster.call(address, { code: ASK.allGroups });
      const groups = Object.entries(bodyOf(answer, groupsSchema, 'a list of groups').subscriptionGroupTable);
      return new Map(groups.map(([name, { consumeEnable = true }]) => [name, { mayConsume: consumeEnable }]));
    },

    async checkReading(groupName, topicName) {
      const [group, topic] = [inNamespace(namespace, groupName), inNamespace(namespace, topicName)];
      if ((await inspector.release()) >= VERSION['5.0.0']) {
        // It needs the rights of a pull. This client holds no lock, so it frees none.
        const body = jsonBody({ consumerGroup: group, clientId, mqSet: [{ topic, brokerName, queueId: 0 }] });
        return void (await cluster.call(address, { code: REQUEST.unlock, body }, { topic, group }));
      }
      // 4.x guards few requests. These two need a pull's rights between them.
      const options = { topic, group, accept: [ANSWER.systemError, ANSWER.noOffset] };
      const lookup = { topic, key: clientId, maxNum: 1, beginTimestamp: 0, endTimestamp: 0 };
      await cluster.call(address, { code: REQUEST.members, fields: { consumerGroup: group } }, options);
      await cluster.call(address, { code: ASK.byKey, fields: lookup }, options);
    },

    async checkWriting(name) {
      const topic = inNamespace(namespace, name);
      // Only a send needs the right to send. The broker checks that right, and then refuses the queue. If one took the
      // message all the same, it would deliver none that is marked as rolled back.
      const fields = { a: 'splashdown', b: topic, c: topic, d: 1, e: NO_SUCH_QUEUE, f: ROLLED_BACK, g: 0, h: 0 };
      const accept = [ANSWER.systemError, INVALID_PARAMETER];
      const answer = await cluster.call(
        address,
        { code: REQUEST.send, fields, body: Buffer.alloc(1) },
        { topic, accept },
      );
      if (answer.code === ANSWER.success || /queueId.* is illegal/.test(answer.remark)) return;
      throw explainAnswer(answer, { role: 'broker', address }, { topic });
    },

    async bounds(name, queueId) {
      const fields = { topic: inNamespace(namespace, name), queueId };
      const ask = async (code: number): Promise<number> =>
        offsetIn(await cluster.call(address, { code, fields }), 'offset');
      return { min: await ask(ASK.minOffset), max: await ask(ASK.maxOffset) };
    },
  };
  return inspector;
}

/** Every broker that a name server knows, whatever its topics. */
export async function allBrokers(cluster: Cluster, nameServer: string): Promise<BrokerSet[]> {
  const answer = await cluster.call(nameServer, { code: ASK.allBrokers });
  const { brokerAddrTable } = bodyOf(answer, brokersSchema, 'a list of brokers');
  return Object.entries(brokerAddrTable).map(([name, { cluster, brokerAddrs }]) => {
    const { 0: master, ...slaves } = brokerAddrs;
    return { name, cluster, master, slaves: Object.values(slaves) };
  });
}
