import { onTestFinished } from 'vitest';
import { type Duration, toSeconds } from '../../lib/core/duration.ts';
import type { Consumer } from '../../lib/lambda/consumer/definition.ts';
import type { ConsumerEvent } from '../../lib/lambda/consumer/events.ts';
import { type PipelineOptions, startPipeline } from '../../lib/local/pipeline.ts';
import { readState, readTables } from '../../lib/local/pipeline-contents.ts';
import { broadcast, type LocalMessage, toBrokerMessage } from '../../lib/local/pipeline-input.ts';
import { runFor, runUntilIdle } from '../../lib/local/pipeline-run.ts';
import { createVirtualClock } from '../../lib/local/virtual-clock.ts';
import { type SettingsInput, settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import { withFaults } from './faults.ts';

export const START = Date.UTC(2026, 0, 1);

export interface HarnessOptions
  extends Partial<Pick<PipelineOptions, 'rows' | 'secrets' | 'aws' | 'port' | 'publishTo'>> {
  /** The default is accounts, stock and orders, as in the example. */
  tables?: SettingsInput['tables'];
  stage?: Partial<SettingsInput['stages'][string]>;
  start?: number;
}

const TABLES = {
  accounts: { partitionKey: 'userId' },
  stock: { partitionKey: 'sku' },
  orders: { partitionKey: 'orderId' },
};

export function topologyFor(consumers: Consumer[], { tables = TABLES, stage }: HarnessOptions = {}) {
  const dev = { brokers: { main: { endpoints: ['127.0.0.1:1'] } }, ...stage };
  const files = consumers.map((consumer) => ({ file: `functions/consumers/${consumer.options.group}.ts`, consumer }));
  return {
    files,
    topology: deriveTopology(settingsSchema.parse({ name: 'test', tables, stages: { dev } }), 'dev', files),
  };
}

/** The whole pipeline behind the bridge, on a virtual clock. It stops when the test ends. */
export async function startHarness(consumers: Consumer[], options: HarnessOptions = {}) {
  const { files, topology } = topologyFor(consumers, options);
  const clock = createVirtualClock(options.start ?? START);
  const events: ConsumerEvent[] = [];
  const metrics: Record<string, unknown>[] = [];
  const lines: string[] = [];
  const pipeline = await startPipeline({
    ...options,
    aws: (_, name) => options.aws?.(faults.aws, name) ?? faults.aws,
    topology,
    consumers: files,
    clock,
    write: (line) => lines.push(line),
    writeMetrics: (line) => metrics.push(JSON.parse(line)),
    observe: (event) => events.push(event),
  });
  onTestFinished(() => pipeline.stop());
  const { stage } = pipeline;
  const faults = withFaults(pipeline.embedded.aws);

  return {
    ...pipeline,
    pipeline,
    topology,
    stores: stage.stores,
    clock,
    /** They hit the functions' calls, and not the test's own. */
    faults,
    calls: faults.calls,
    events,
    metrics,
    logs: () => lines.map((line) => JSON.parse(line)),
    /** Sends to the first group's topic, unless told another. Text and bytes go as they are, anything else as JSON. */
    async send(tag: string, body: unknown, more: Partial<LocalMessage> = {}) {
      const topic = topology.groups[0].subscriptions[0].topic;
      const bytes =
        body instanceof Uint8Array ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
      const message = toBrokerMessage(stage, { topic, tag, body: bytes, ...more });
      const [envelope] = await broadcast(stage, message);
      return { message, envelope, id: envelope?.id };
    },
    /** Delivers what is due now. No time passes. */
    settle: () => pipeline.embedded.lambda.settle(),
    runFor: (duration: Duration) => runFor(pipeline, clock, toSeconds(duration) * 1_000),
    async runUntilIdle() {
      if (!(await runUntilIdle(pipeline, clock))) throw new Error('The pipeline was still busy after 14 days.');
    },
    tables: () => readTables(stage),
    markers: async () => (await readState(stage)).markers,
    held: async () => (await readState(stage)).held,
    /** Open tickets. */
    tickets: async () => (await readState(stage)).held.filter(({ status }) => status === 'open'),
  };
}

export type Harness = Awaited<ReturnType<typeof startHarness>>;
