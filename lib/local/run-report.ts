import { isUtf8 } from 'node:buffer';
import type { AwsClientConfig } from '../aws/platform.ts';
import type { Clock } from '../core/clock.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import type { Topology } from '../topology/topology.ts';
import { intercept } from './aws/intercept.ts';
import { createJournal, type Journal, type MessageReport, reportMessage } from './journal.ts';
import type { Rows } from './local-topology.ts';
import type { Pipeline, PipelineOptions } from './pipeline.ts';
import { readState, readTables } from './pipeline-contents.ts';

export interface PublishedReport {
  topic: string;
  tag?: string;
  keys: string[];
  properties: Record<string, string>;
  messageGroup?: string;
  deliverAt?: number;
  /** The text as it was sent. */
  body?: string;
  /** Instead of `body`, for bytes that are not text. */
  bodyBase64?: string;
}

/** What `--json` prints. */
export interface RunReport {
  messages: MessageReport[];
  tables: Rows;
  /** What the outbox sent. */
  published: PublishedReport[];
  /** Made by the consumer function. */
  calls: { dynamodb: number; sqs: number };
}

/** A run that has ended, with all that a timeline shows. */
export interface FinishedRun {
  report: RunReport;
  journal: Journal;
  topology: Topology;
  rowsBefore: Rows;
  start: number;
  /** False if it was stopped with work left. */
  idle: boolean;
}

export interface Recorder {
  journal: Journal;
  /** For `startPipeline`. */
  hooks: Required<Pick<PipelineOptions, 'observe' | 'aws'>>;
  finish(pipeline: Pipeline, rowsBefore: Rows, idle: boolean): Promise<FinishedRun>;
}

export function startRecording(topology: Topology, clock: Clock): Recorder {
  const journal = createJournal();
  const calls = { dynamodb: 0, sqs: 0 };
  const start = clock.now();
  const counted = (aws: AwsClientConfig): AwsClientConfig =>
    intercept(aws, ({ service }, proceed) => {
      if (service === 'dynamodb' || service === 'sqs') calls[service]++;
      return proceed();
    });
  return {
    journal,
    hooks: {
      observe: (event) => journal.record(event, clock.now()),
      aws: (aws, name) => (topology.groups.some((group) => group.function.name === name) ? counted(aws) : aws),
    },
    async finish(pipeline, rowsBefore, idle) {
      journal.close((await readState(pipeline.stage)).held);
      const messages = journal.entries.map((entry) => ({
        ...(topology.groups.length > 1 && { group: entry.group }),
        ...reportMessage(entry, start),
      }));
      const report = {
        messages,
        tables: await readTables(pipeline.stage),
        published: pipeline.published.map(reportPublished),
        calls,
      };
      return { report, journal, topology, rowsBefore, start, idle };
    },
  };
}

function reportPublished({ topic, tag, key, body, ...more }: EncodedMessage): PublishedReport {
  const bytes = Buffer.from(body);
  const content = isUtf8(bytes) ? { body: bytes.toString() } : { bodyBase64: bytes.toString('base64') };
  return { topic, tag, keys: key, ...content, ...more };
}
