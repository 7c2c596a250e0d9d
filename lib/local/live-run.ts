import { systemClock } from '../core/clock.ts';
import { planPumps } from '../lambda/bridge/pump-plan.ts';
import { runPumps } from '../lambda/bridge/run-pumps.ts';
import type { LoadedConsumer } from '../project/project.ts';
import { plainConnection } from '../rocketmq/connection.ts';
import { openReceiver } from '../rocketmq/grpc/receiver.ts';
import { openSender } from '../rocketmq/sender.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { Topology } from '../topology/topology.ts';
import { startEmbeddedBroker } from './broker/embedded-broker.ts';
import { layoutFor } from './broker/layout.ts';
import type { LocalProject } from './local-project.ts';
import { onOneBroker, startingRows } from './local-topology.ts';
import { type Pipeline, type PipelineOptions, startPipeline } from './pipeline.ts';
import { createQuietWatch } from './quiet-watch.ts';

export interface LiveOptions extends Pick<PipelineOptions, 'clock' | 'write' | 'observe' | 'aws' | 'rows'> {
  /** HOST:PORT of a real broker. Without it, an embedded one starts, on `brokerPort` or a free one. */
  broker?: string;
  brokerPort?: number;
}

/** A pipeline with its bridge and a broker. The bridge runs from the start, and the caller runs the rest. */
export interface LiveRun {
  pipeline: Pipeline;
  endpoint: string;
  /** The broker has nothing for any group. */
  isBrokerEmpty(): boolean;
  /** Swaps a group's code and subscriptions. Its queue and mapping stay as they were made. */
  replace(loaded: LoadedConsumer, group: GroupTopology): Promise<void>;
  stop(): Promise<void>;
}

export async function startLiveRun(project: LocalProject, options: LiveOptions): Promise<LiveRun> {
  const embedded = options.broker ? undefined : await startEmbeddedBroker({ port: options.brokerPort });
  const endpoint = options.broker ?? embedded?.endpoint ?? '';
  const topology = onOneBroker(project.topology, endpoint);
  const prepareBroker = async (part: Topology): Promise<void> =>
    embedded ? embedded.create(layoutOf(part)) : checkBroker(part, endpoint);
  await prepareBroker(topology);

  const consumers = [...project.consumers];
  const pipeline = await startPipeline({
    rows: startingRows(project.settings),
    secrets: project.settings.local.secrets,
    ...options,
    topology,
    consumers,
    publishTo: openSender,
  });
  const quiet = createQuietWatch(() => pipeline.published.length);
  const startBridge = (): (() => Promise<void>) => {
    const stop = new AbortController();
    // The broker keeps real time, whatever the pipeline's clock skips.
    const platform = { ...pipeline.platformFor(topology.bridge.name), clock: systemClock };
    const running = runPumps(topology, platform, stop.signal, quiet);
    return () => {
      stop.abort();
      return running;
    };
  };
  let stopBridge = startBridge();

  return {
    pipeline,
    endpoint,
    isBrokerEmpty: () =>
      topology.groups.every(({ group, subscriptions }) =>
        subscriptions.every(({ topic }) =>
          embedded ? embedded.backlog(group, topic) === 0 : quiet.isDry(group, topic),
        ),
      ),
    async replace(loaded, changed) {
      const part = onOneBroker({ ...topology, groups: [changed] }, endpoint);
      const [wanted] = part.groups as [GroupTopology];
      const group = topology.groups.find(({ file }) => file === loaded.file) as GroupTopology;
      const resubscribes = JSON.stringify(wanted.subscriptions) !== JSON.stringify(group.subscriptions);
      await prepareBroker(part);
      // Changed in place, since every function of the pipeline holds this very object.
      Object.assign(group, wanted, { queue: group.queue, mapping: group.mapping });
      consumers[consumers.findIndex(({ file }) => file === loaded.file)] = loaded;
      pipeline.replace(loaded.consumer, group);
      if (!resubscribes) return;
      await stopBridge();
      stopBridge = startBridge();
    },
    async stop() {
      await stopBridge();
      await pipeline.stop();
      await embedded?.stop();
    },
  };
}

function layoutOf(topology: Topology): ReturnType<typeof layoutFor> {
  const layout = layoutFor(topology);
  for (const topic of topology.transactionalTopics) layout.topics[topic] = { type: 'MIXED' };
  return layout;
}

/** A pump would go on trying, but someone at a terminal wants to be told. */
async function checkBroker(topology: Topology, endpoint: string): Promise<void> {
  const pumps = planPumps(topology).filter(({ reads }) => reads === 'topic');
  await Promise.all(pumps.map(async ({ source }) => (await openReceiver(plainConnection(endpoint), source)).close()));
}
