import { setImmediate as nextTurn } from 'node:timers/promises';
import { DeleteMessageBatchCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { onTestFinished } from 'vitest';
import { createSqsClient } from '../../lib/aws/sqs-client.ts';
import { decodeQueueMessage } from '../../lib/core/queue-message.ts';
import { type PumpOptions, runPumps } from '../../lib/lambda/bridge/run-pumps.ts';
import { layoutFor } from '../../lib/local/broker/layout.ts';
import { createMessageStore } from '../../lib/local/broker/message-store.ts';
import type { NewMessage } from '../../lib/local/broker/stored-message.ts';
import { type HarnessOptions, startHarness } from '../support/harness.ts';
import { memoryReceivers } from './memory-receiver.ts';

export const SEND = { service: 'sqs', action: 'SendMessageBatch' } as const;
export const DENIED = { name: 'AccessDenied', status: 403 };

let serial = 0;

export function newMessage(topic: string, body: string | Uint8Array, more: Partial<NewMessage> = {}): NewMessage {
  return {
    topic,
    tag: 'PAID',
    keys: [],
    properties: {},
    messageId: `m${serial++}`,
    bornAt: 1,
    body: Buffer.from(body),
    ...more,
  };
}

export const bodyOf = (entry) => JSON.parse(entry.MessageBody).envelope.body.text;

/** The pipeline with a broker's store in front of it, all on the virtual clock. */
export async function startRig(consumers, options: HarnessOptions = {}) {
  const harness = await startHarness(consumers, options);
  const { topology, clock } = harness;
  const [group] = topology.groups;
  const { topic } = group.subscriptions[0];
  const platform = harness.platformFor(topology.bridge.name);
  const sqs = createSqsClient(harness.embedded.aws);
  const newStore = () => {
    const store = createMessageStore(clock);
    store.create(layoutFor(topology));
    return store;
  };
  const store = newStore();

  /** Lets the pumps work for one step of virtual time. */
  async function step(milliseconds) {
    for (let turn = 0; turn < 20; turn++) await nextTurn();
    clock.advanceTo(clock.now() + milliseconds);
  }

  return {
    ...harness,
    store,
    newStore,
    platform,
    step,
    publish: (body, more = {}) => store.publish(newMessage(topic, body, more)),
    backlog: () => store.backlog(group.group, topic),
    /** Gives the function that ends the run. */
    bridge(pumpOptions: PumpOptions = { sources: { openReceiver: memoryReceivers({ a: store }) } }) {
      const abort = new AbortController();
      let ended = false;
      const run = runPumps(topology, platform, abort.signal, pumpOptions).then(() => {
        ended = true;
      });
      const stop = async () => {
        abort.abort();
        while (!ended) await step(10);
        await run;
      };
      onTestFinished(stop);
      return stop;
    },
    async until(condition, stepMs = 20) {
      const deadline = Date.now() + 90_000;
      while (!(await condition())) {
        if (Date.now() > deadline) throw new Error(`Still waiting for ${condition}`);
        await step(stepMs);
      }
    },
    /** Takes all that a queue holds, in the order that SQS gives it. */
    async takeQueued(queue = group.queue) {
      const QueueUrl = platform.resources.queueUrlPrefix + queue.name;
      const taken = [];
      for (;;) {
        const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
        if (Messages.length === 0) return taken;
        taken.push(...Messages.map(({ Body }) => decodeQueueMessage(Body)));
        const Entries = Messages.map(({ ReceiptHandle }, index) => ({ Id: `${index}`, ReceiptHandle }));
        await sqs.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
      }
    },
    metric: (name, site?) =>
      harness.metrics
        .filter((line) => !site || line.Site === site)
        .reduce((sum, line) => sum + ((line[name] as number) ?? 0), 0),
  };
}

export const textsOf = (queued) => queued.map(({ envelope }) => envelope.body.text);
export const numbered = (count, prefix = '') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
