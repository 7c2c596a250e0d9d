import pLimit from 'p-limit';
import { ORDER_TOPIC } from '../functions/shop/order.ts';
import { systemClock } from '../lib/core/clock.ts';
import type { LiveRun } from '../lib/local/live-run.ts';
import { isIdle, runUntilIdle } from '../lib/local/pipeline-run.ts';
import type { VirtualClock } from '../lib/local/virtual-clock.ts';
import { plainConnection } from '../lib/rocketmq/connection.ts';
import { openSender } from '../lib/rocketmq/sender.ts';
import type { Sent } from './audit.ts';
import type { DemoMessage } from './orders.ts';

/** Sends the lists one after another, adding to `sent`, and runs the pipeline until no messages are left. */
export async function pushOrders(
  live: LiveRun,
  clock: VirtualClock,
  lists: DemoMessage[][],
  sent: Sent[],
): Promise<void> {
  const { pipeline } = live;
  const sender = await openSender(plainConnection(live.endpoint), ORDER_TOPIC);
  const send = async ({ tag, order: { orderId }, body }: DemoMessage): Promise<void> => {
    await sender.send({ tag, key: orderId, messageGroup: orderId, body: Buffer.from(body) });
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

  for (;;) {
    await pipeline.embedded.lambda.settle();
    // Time skips only over an empty broker, or a message could be overdue while the one it waits for is on its way.
    if (!live.isBrokerEmpty()) await systemClock.sleep(20);
    else if (!(await isIdle(pipeline))) await runUntilIdle(pipeline, clock);
    else if (live.isBrokerEmpty()) return;
  }
}
