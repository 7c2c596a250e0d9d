import pLimit from 'p-limit';
import { ORDER_TOPIC } from '../functions/shop/order.ts';
import { systemClock } from '../lib/core/clock.ts';
import type { LiveRun } from '../lib/local/live-run.ts';
import { isIdle, runUntilIdle } from '../lib/local/pipeline-run.ts';
import type { VirtualClock } from '../lib/local/virtual-clock.ts';
import { hasProblem } from '../lib/rocketmq/broker-error.ts';
import { openSender } from '../lib/rocketmq/sender.ts';
import type { Sent } from './audit.ts';
import type { DemoMessage } from './orders.ts';

const TRIES = 8;

/** A broker that has just started turns a send away as "busy" once it has queued for 200 ms. */
async function patiently(send: () => Promise<unknown>, tries = 1): Promise<void> {
  try {
    await send();
  } catch (error) {
    if (tries === TRIES || !hasProblem(error, 'failed')) throw error;
    await systemClock.sleep(tries * 200);
    await patiently(send, tries + 1);
  }
}

/** Sends the lists one after another, adding to `sent`, and runs the pipeline until it is stopped or has no work. */
export async function pushOrders(
  live: LiveRun,
  clock: VirtualClock,
  lists: DemoMessage[][],
  sent: Sent[],
  stop: AbortSignal,
): Promise<void> {
  const { pipeline } = live;
  const sender = await openSender(live.connection, ORDER_TOPIC);
  const send = async ({ tag, order: { orderId }, body }: DemoMessage): Promise<void> => {
    if (stop.aborted) return;
    await patiently(() => sender.send({ tag, key: orderId, messageGroup: orderId, body: Buffer.from(body) }));
    sent.push({ tag, orderId });
  };
  const allSent = new AbortController();
  const delivering = pipeline.embedded.lambda.run(allSent.signal);
  try {
    const fewAtOnce = pLimit(10);
    for (const list of lists) await Promise.all(list.map((message) => fewAtOnce(send, message)));
  } finally {
    allSent.abort();
    await sender.close();
  }
  await delivering;

  while (!stop.aborted) {
    await pipeline.embedded.lambda.settle();
    // Time skips only over an empty broker, or a message could be overdue while the one it waits for is on its way.
    if (!(await live.isBrokerEmpty())) await systemClock.sleep(20);
    else if (!(await isIdle(pipeline))) await runUntilIdle(pipeline, clock);
    else if (await live.isBrokerEmpty()) return;
  }
}
