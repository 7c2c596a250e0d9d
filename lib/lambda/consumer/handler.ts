import middy, { type Request } from '@middy/core';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import QuickLRU from 'quick-lru';
import type { Platform } from '../../aws/platform.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import type { ProbeAllowance, ProbeResult } from '../../core/probe.ts';
import { receiveBackoff } from '../../core/retry-levels.ts';
import { createDocumentClient } from '../../store/document-client.ts';
import { createStores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import { createAdmission } from './admission.ts';
import { type Batch, processBatch, receiveCountOf } from './batch.ts';
import { createBodyBudget } from './body-budget.ts';
import { createCommitter } from './committer.ts';
import { NO_EARLY_TIMEOUT, startDeadline } from './deadline.ts';
import type { Consumer } from './definition.ts';
import type { Observer } from './events.ts';
import { createGroupWatch } from './group-watch.ts';
import { watchedByRuns } from './handler-db.ts';
import { createIncompleteTickets } from './incomplete-tickets.ts';
import type { Instance, Invocation } from './invocation.ts';
import { processInMiddleware } from './invocation-middleware.ts';
import { createReport } from './report.ts';

/** From Lambda's poller, or with `probe` from the supervisor. */
type Event = SQSEvent & { probe?: ProbeAllowance };
type Response = SQSBatchResponse & { probe?: ProbeResult };
type BatchRequest = Request<Event, Response, Error, Context, { batch: Batch }>;

export type ConsumerHandler = (event: Event, context: Context) => Promise<Response>;

/** The cache holds up to twice as many: a few megabytes, and some tens if all have used up their retries. */
const MARKERS_KEPT = 2_500;

/** The Lambda handler of one group. Its work is all in hooks, since only those can read `request.internal`. */
export function createConsumerHandler(
  consumer: Consumer,
  group: GroupTopology,
  platform: Platform,
  observer?: Observer,
): ConsumerHandler {
  const instance = startInstance(consumer, group, platform, observer);
  return middy<Event, Response, Error, Context, { batch: Batch }>(undefined, NO_EARLY_TIMEOUT)
    .before(({ event, context, internal }) => {
      internal.batch = openBatch(instance, event, context);
    })
    .before(({ internal }) => deliver(internal.batch))
    .after(respond)
    .onError(async (request) => {
      const { error } = request;
      instance.stores.log.error('The batch failed, and its open messages will come back', {
        group: group.group,
        error,
      });
      await respond(request);
    });
}

function startInstance(consumer: Consumer, group: GroupTopology, platform: Platform, observer?: Observer): Instance {
  const stores = createStores(platform);
  const report = createReport(platform, stores.log, group, observer);
  return {
    consumer,
    group,
    platform,
    stores,
    report,
    queues: stores.queues(group),
    db: watchedByRuns(createDocumentClient(platform.aws)),
    markers: new QuickLRU({ maxSize: MARKERS_KEPT }),
    watch: createGroupWatch(stores, group),
    incomplete: createIncompleteTickets({ stores, group, report }),
    hasAfterHook: Boolean(consumer.options.middleware?.invocation?.some(({ after }) => after)),
  };
}

function openBatch(instance: Instance, { Records, probe }: Event, lambdaContext: Context): Batch {
  const { stores, group, watch } = instance;
  const invocation: Invocation = {
    ...instance,
    lambdaContext,
    deadline: startDeadline(stores.clock, lambdaContext, group.function.timeout * 1_000),
    admission: createAdmission(stores, watch, probe),
    commit: createCommitter(stores.table, stores.clock),
    keyTurns: new Map(),
    itemTurns: new Map(),
    bodyBudget: createBodyBudget(group.function.memory),
    commits: new Set(),
    alone: false,
    overrun: false,
  };
  return { invocation, records: Records, settled: new Map() };
}

/** Mappings lag, so a stopped group sends its batches away itself. While DynamoDB fails, this throws. */
async function deliver(batch: Batch): Promise<void> {
  const { watch, admission, consumer, stores } = batch.invocation;
  await watch.refresh();
  if (!admission.takesBatch())
    for (const record of batch.records) batch.settled.set(record, stores.clock.now() + 2 * MINUTE_MS);
  else if (consumer.options.middleware?.invocation?.length) await processInMiddleware(batch);
  else await processBatch(batch);
}

/** Acknowledges exactly the messages that were settled so. Whatever else happened, the others come back. */
async function respond(request: BatchRequest): Promise<void> {
  const { invocation, records, settled } = request.internal.batch;
  const { stores, queues, watch, deadline, admission } = invocation;
  deadline.stop();
  const returning = records.filter((record) => settled.get(record) !== null);
  const hidings = returning.map((record) => {
    const until = settled.get(record);
    const delay = until ? (until - stores.clock.now()) / 1_000 : receiveBackoff(receiveCountOf(record));
    return { receiptHandle: record.receiptHandle, delay };
  });
  const warn = (text: string) => (error: unknown) => stores.log.warn(text, { group: invocation.group.group, error });
  await Promise.all([
    hidings.length > 0 &&
      queues.hide(hidings).catch(warn('A message will come back after the visibility timeout instead')),
    watch.share().catch(warn('The breaker missed a count')),
    // Lambda freezes the function once it has answered.
    invocation.incomplete.flush(),
  ]);
  invocation.report.flush(watch.state);
  if (invocation.overrun) {
    // Otherwise the handler would resume on the next thaw, without its lease. Lambda then acknowledges nothing.
    const acknowledged = records.filter((record) => settled.get(record) === null);
    await queues
      .remove(acknowledged.map(({ receiptHandle }) => receiptHandle))
      .catch(warn('A message that is settled will come back'));
    await invocation.platform.exit();
  }
  const batchItemFailures = returning.map(({ messageId }) => ({ itemIdentifier: messageId }));
  request.response = { batchItemFailures, ...(admission.probe && { probe: admission.probe }) };
}
