import { createHash } from 'node:crypto';
import { MINUTE_MS } from '../../lib/core/duration.ts';
import { outlivesCommit } from '../../lib/core/held.ts';
import { createBridgeHandler } from '../../lib/lambda/bridge/handler.ts';
import { createConsumerHandler } from '../../lib/lambda/consumer/handler.ts';
import { createDrainHandler } from '../../lib/lambda/drain/handler.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import { createSupervisorHandler } from '../../lib/lambda/supervisor/handler.ts';
import { startPipeline } from '../../lib/local/pipeline.ts';
import { readState, readTables } from '../../lib/local/pipeline-contents.ts';
import { isIdle } from '../../lib/local/pipeline-run.ts';
import { createOperations } from '../../lib/operations/operations.ts';
import { createStores } from '../../lib/store/stores.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import { createBroker } from './broker.ts';
import { createChaos } from './chaos.ts';
import { check } from './checker.ts';
import { between, createScheduler, oneOf, seedProcess } from './scheduler.ts';
import { createShop } from './shop.ts';
import { sendTraffic } from './traffic.ts';

const settings = settingsSchema.parse({
  name: 'sim',
  tables: { effects: { partitionKey: 'id' } },
  stages: { dev: { brokers: { main: { endpoints: ['127.0.0.1:1'] } }, bridge: { receives: 2 } } },
});
const OPERATOR = { name: 'operator', timeout: 900 };
const LONGEST_CALM_MS = 180 * MINUTE_MS;

/** One seed's story: traffic under faults, then calm, a fix and replays. It takes over the process's randomness. */
export async function simulate(seed: number, write: (line: string) => void = () => {}) {
  seedProcess(seed);
  const { clock, run } = createScheduler(Date.UTC(2026, 0, 1));
  const shop = createShop(clock);
  const consumers = shop.consumers.map((consumer) => ({ file: `${consumer.options.group}.ts`, consumer }));
  const topology = deriveTopology(settings, 'dev', consumers);
  const pipeline = await startPipeline({ topology, consumers, clock, write });
  const { stage, embedded } = pipeline;
  const broker = createBroker(topology, clock);
  const history = createHash('md5');
  let calls = 0;
  const chaos = createChaos(pipeline, (line) => history.update(`${calls++} ${line}`));

  for (const group of topology.groups) {
    const { consumer } = consumers.find(({ file }) => file === group.file);
    chaos.define(group.function, ({ platform }) => createConsumerHandler(consumer, group, platform));
  }
  chaos.define(topology.drain, ({ platform }) => createDrainHandler(topology, platform));
  chaos.define(topology.supervisor, ({ platform }) => createSupervisorHandler(topology, platform));
  chaos.define(topology.relay, (self) => createRelayHandler(topology, self.platform, broker.sendersFor(self)));
  chaos.define(topology.bridge, (self) =>
    createBridgeHandler(topology, self.platform, { openReceiver: broker.receiversFor(self) }),
  );
  chaos.define(OPERATOR, ({ platform }) => async ({ group }) => {
    const operations = createOperations({ ...stage, platform, stores: createStores(platform) });
    const { id } = await operations.createReplay({ selection: { filter: { group } }, confirmed: true });
    await operations.runReplay(id, { waitSeconds: 0 });
  });

  const ended = new AbortController();
  const invoke = (name: string, event: object) => embedded.lambda.invoke(name, event).catch(() => {});
  /** Once in each minute, anywhere in it. */
  async function schedule(name: string, event: () => object, goesOn = () => true) {
    while (!ended.signal.aborted && goesOn()) {
      void clock.sleep(between(0, MINUTE_MS)).then(() => invoke(name, event()));
      await clock.sleep(MINUTE_MS);
    }
  }
  async function calmDown() {
    const giveUpAt = clock.now() + LONGEST_CALM_MS;
    do await clock.sleep(MINUTE_MS);
    while (clock.now() < giveUpAt && (broker.backlog() > 0 || !(await isIdle(pipeline))));
  }
  const toFix = async () =>
    (await readState(stage)).held.filter(
      ({ status, envelope, failure }) =>
        status === 'open' && !outlivesCommit(failure) && !JSON.stringify(envelope.body).includes('poison'),
    );

  async function story() {
    void embedded.lambda.run(ended.signal);
    void invoke(topology.bridge.name, {});
    void schedule(topology.bridge.name, () => ({}));
    void schedule(topology.supervisor.name, () => ({ gauges: false }));
    void schedule(topology.relay.name, () => ({}));
    // Two impatient operators, who replay before anything is fixed.
    for (const _ of [1, 2])
      void schedule(
        OPERATOR.name,
        () => ({ group: oneOf(['points', 'stock', 'journal', 'ledger']) }),
        () => !shop.world.fixed,
      );

    const sent = await sendTraffic(broker, shop, clock);
    shop.world.fixed = true;
    await clock.sleep(2 * MINUTE_MS);
    chaos.calm();
    await calmDown();
    for (let round = 0; round < 3 && (await toFix()).length > 0; round++) {
      await invoke(OPERATOR.name, {});
      await calmDown();
    }
    ended.abort();
    const queues = topology.groups.flatMap(({ queue, deadLetterQueue }) =>
      [queue, deadLetterQueue].map(({ name }) => embedded.depth(name)),
    );
    const undelivered = queues.reduce((sum, { visible, hidden }) => sum + visible + hidden, broker.backlog());
    const [{ effects }, { items }] = [await readTables(stage), await readState(stage)];
    return { sent, effects, items, undelivered, calls: shop.world.calls, exported: shop.world.exported };
  }

  const evidence = await run(story());
  await pipeline.stop();
  return {
    seed,
    violations: check(evidence),
    messages: evidence.sent.length,
    calls,
    faults: chaos.injected,
    /** A digest of every outside call and its time. */
    history: history.digest('hex'),
  };
}

export type Simulation = Awaited<ReturnType<typeof simulate>>;
