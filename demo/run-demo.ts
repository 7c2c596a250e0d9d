import { randomBytes } from 'node:crypto';
import { localLog } from '../lib/cli/local-log.ts';
import { interruption } from '../lib/cli/run-program.ts';
import { colors, print, progress, table } from '../lib/cli/terminal.ts';
import { announceRun } from '../lib/local/announce-run.ts';
import { type BrokerAddresses, connectionAt, describeAddresses } from '../lib/local/broker-addresses.ts';
import { type LiveRun, startLiveRun } from '../lib/local/live-run.ts';
import { prepareLocally } from '../lib/local/local-project.ts';
import { readState, readTables } from '../lib/local/pipeline-contents.ts';
import { runInRealTime } from '../lib/local/pipeline-run.ts';
import { loadProject } from '../lib/project/project.ts';
import { audit, countOutOfOrder, type GroupAudit, type Sent } from './audit.ts';
import { startNotificationService } from './notification-service.ts';
import { makeMessages, makeOrders, STOCK_AT_START } from './orders.ts';
import { pushOrders } from './push-orders.ts';
import { createSkippingClock } from './skipping-clock.ts';

const EXAMPLE = ['inventory', 'notification', 'orders', 'points', 'timeline'];

export async function runDemo(options: BrokerAddresses & { orders: number; console?: boolean }): Promise<void> {
  const orders = makeOrders(options.orders, randomBytes(2).toString('hex').toUpperCase());
  const stock = orders.flatMap(({ items }) => items.map(({ sku }) => ({ sku, quantity: STOCK_AT_START })));
  const service = await startNotificationService();
  const files = EXAMPLE.map((group) => `functions/consumers/${group}.ts`);
  const project = await prepareLocally(await loadProject({ files }), undefined, { NOTIFICATION_URL: service.url });
  const clock = createSkippingClock();
  const sent: Sent[] = [];
  const seen = { handled: 0, duplicate: 0, retry: 0 };
  const line = progress();
  const log = localLog({ deliveries: false });
  const connection = connectionAt(options);
  const live = await startLiveRun(project, {
    connection,
    clock,
    rows: { stock },
    write(logged) {
      // The table will tell of the messages. Any other error, such as a broker that went away, shows at once.
      const { level, outcome } = JSON.parse(logged);
      if (level === 'ERROR' && !outcome) log(logged);
    },
    observe({ outcome }) {
      if (outcome in seen) seen[outcome as keyof typeof seen]++;
      line.update(`${sent.length} sent, ${seen.handled} handled, ${seen.duplicate} duplicates, ${seen.retry} retries`);
    },
  });
  // Whatever ends the run, the bridge must give its locks back, or the next run would find them.
  const stop = interruption();

  print(`Sending ${orders.length} orders, each CREATED, PAID and SHIPPED, with duplicates and one poison message.`);
  print(
    `RocketMQ (${connection ? describeAddresses(connection) : 'embedded'}) → bridge → SQS → ${files.length} consumer groups → DynamoDB`,
  );
  print('SQS, Lambda and DynamoDB are embedded. The notification service fails now and then. Waits are skipped.\n');
  try {
    await pushOrders(live, clock, makeMessages(orders), sent, stop).finally(line.end);
    if (stop.aborted) throw new Error('The demo was stopped before its end.');

    const { stage, published } = live.pipeline;
    const stored = { ...(await readState(stage)), tables: await readTables(stage), notifications: service.delivered };
    const events = published.map(({ tag = '', key: [orderId = ''] }) => ({ tag, orderId }));
    printAudit(audit(orders, [...sent, ...events], stored), countOutOfOrder(orders, stored));
    if (options.console) await serveConsole(project.root, live, clock.ahead(), stop);
    else
      print('To run it again and open the console on its data, where the poison message waits: npm start -- --console');
  } finally {
    await live.stop();
    service.stop();
  }
}

function printAudit(groups: GroupAudit[], outOfOrder: number): void {
  const header = ['group', 'sent', 'handled', 'duplicates', 'retries', 'dead letters', 'lost', 'doubled'];
  print(`${table(header, groups.map(Object.values))}\n`);
  if (outOfOrder === 0 && groups.every(({ lost, doubled }) => lost === 0 && doubled === 0)) {
    print(
      colors.green(
        'Nothing was lost or doubled, and every timeline is in order. The figures come from what is stored.',
      ),
    );
    return;
  }
  print(colors.red(`The stored data is wrong: see "lost" and "doubled". ${outOfOrder} timelines are not as sent.`));
  process.exitCode = 1;
}

async function serveConsole(root: string, { pipeline }: LiveRun, clockAhead: number, stop: AbortSignal): Promise<void> {
  const running = await (await import('../lib/console/server.ts')).startConsole(pipeline.stage);
  const withdraw = announceRun(root, pipeline.stage, clockAhead);
  print(`\nThe console: ${running.url}`);
  print('Or, in another terminal: npm run -s splashdown -- dlq list --local');
  print('Ctrl-C stops.');
  await runInRealTime(pipeline, stop);
  withdraw();
  await running.stop();
}
