import { BatchGetItemCommand } from '@aws-sdk/client-dynamodb';
import { expect } from 'vitest';
import type { RealBrokerOptions } from '../support/real-broker.ts';
import { CLUSTERS, startRealStage } from './real-stage.ts';

const STEPS = [...Array(25).keys()];
export const TOPICS = { 'in-order': 'IN_ORDER', 'any-order': 'ANY_ORDER' };
const GROUPS = Object.keys(TOPICS);

/** One message in twenty is sent twice. */
const messagesOf = (keys: number[]) =>
  STEPS.flatMap((step) =>
    keys.flatMap((key) => {
      const message = { tag: 'STEP', keys: [`${key}`], shard: `${key}`, body: JSON.stringify({ key, step }) };
      return (key + step) % 20 === 7 ? [message, message] : [message];
    }),
  );

/** A stage with an ordered and an unordered group. Each round sends both of them 25 steps for each of its new keys. */
export async function startRounds(protocol: keyof typeof CLUSTERS, options: RealBrokerOptions = {}) {
  const stage = await startRealStage(
    GROUPS.map((group) => `test/system/consumers/${group}.ts`),
    {
      ...CLUSTERS[protocol],
      topics: { IN_ORDER: { queues: 8 }, ANY_ORDER: { queues: 4 } },
      groups: { 'in-order': { ordered: true }, 'any-order': {} },
      ...options,
    },
  );
  stage.startSweep();
  let keysSent = 0;

  return {
    stage,
    /** From the Java producer, with a `MessageQueueSelector`. */
    async send(keyCount: number) {
      const keys = Array.from({ length: keyCount }, () => keysSent++);
      const messages = messagesOf(keys);
      const produce = (topic: string) => stage.broker.produce(topic, messages, { mode: 'selector' });
      await Promise.all(Object.values(TOPICS).map(produce));
      return { keys, messages: GROUPS.length * messages.length };
    },
    /** How far up to 50 keys have come, from 0 to 1. */
    async progress(keys: number[]) {
      const { name } = stage.topology.tables.orders;
      const Keys = GROUPS.flatMap((group) => keys.map((key) => ({ orderId: { S: `${group}/${key}` } })));
      const { Responses } = await stage.dynamodb.send(new BatchGetItemCommand({ RequestItems: { [name]: { Keys } } }));
      return Responses[name].flatMap(({ steps }) => steps.L).length / (Keys.length * STEPS.length);
    },
    /** Waits for every round, and gives the number of effects. */
    async expectEachOnceAndInOrder() {
      const wanted = GROUPS.length * keysSent;
      const isComplete = ({ steps }) => new Set(steps).size === STEPS.length;
      const drained = () => stage.watch(stage.queued, (queued) => queued === 0);
      await drained();
      await stage.watch(
        async () => (await stage.tables()).orders.filter(isComplete).length,
        (complete) => complete === wanted,
        3_000,
      );
      await drained();

      const rows = (await stage.tables()).orders;
      const isWrong = ({ orderId, steps }) =>
        String(orderId.startsWith('in-order') ? steps : steps.toSorted((a, b) => a - b)) !== String(STEPS);
      expect(rows).toHaveLength(wanted);
      expect(rows.filter(isWrong)).toEqual([]);
      expect(await stage.deadLetters()).toBe(0);
      return wanted * STEPS.length;
    },
  };
}
