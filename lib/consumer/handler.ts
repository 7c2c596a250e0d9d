import middy from '@middy/core';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import type { Platform } from '../aws/platform.ts';
import type { GroupTopology } from '../core/group-topology.ts';
import { createConsumerMetrics } from '../monitoring/consumer-metrics.ts';
import { createEmitter } from '../monitoring/emf.ts';
import { createDocumentClient } from '../store/business-values.ts';
import { createStores } from '../store/stores.ts';
import { processBatch } from './batch.ts';
import { type Batch, type ConsumerEventInput, checkGroupState, openBatch, respond } from './batch-steps.ts';
import { NO_EARLY_TIMEOUT } from './deadline.ts';
import type { Consumer } from './definition.ts';
import type { Observer } from './events.ts';
import { createGroupWatch } from './group-watch.ts';
import type { Instance } from './invocation.ts';
import { logEvent } from './log-event.ts';
import { createMarkerCache } from './marker-cache.ts';

export type ConsumerHandler = (event: ConsumerEventInput, context: Context) => Promise<SQSBatchResponse>;

/** The Lambda handler of one group. */
export function createConsumerHandler(
  consumer: Consumer,
  group: GroupTopology,
  platform: Platform,
  observe?: Observer,
): ConsumerHandler {
  const services = createStores(platform);
  const metrics = createConsumerMetrics(createEmitter(platform, group.prefix), group);
  const instance: Instance = {
    consumer,
    group,
    platform,
    services,
    queues: services.queues(group),
    db: createDocumentClient(platform.aws),
    markers: createMarkerCache(),
    watch: createGroupWatch(services, group),
    metrics,
    observe(event) {
      metrics.observe(event);
      logEvent(services.log, event);
      observe?.(event);
    },
  };

  /** The user's middleware has a chain of its own, inside ours, so nothing that it does can acknowledge a message. */
  async function handleBatch({ invocation, records, settled, admitted }: Batch, context: Context): Promise<undefined> {
    if (!admitted) return;
    const run = async (): Promise<SQSBatchResponse> => {
      await processBatch(invocation, records, settled);
      return {
        batchItemFailures: records
          .filter((record) => settled.get(record) !== null)
          .map(({ messageId }) => ({ itemIdentifier: messageId })),
      };
    };
    const middleware = consumer.options.middleware?.invocation ?? [];
    if (middleware.length === 0) await run();
    else
      await middy<SQSEvent, SQSBatchResponse>(run, NO_EARLY_TIMEOUT).use([...middleware])(
        { Records: structuredClone(records) },
        context,
      );
  }

  return middy(handleBatch, NO_EARLY_TIMEOUT).use([
    openBatch(instance),
    respond,
    checkGroupState,
  ] as never) as unknown as ConsumerHandler;
}
