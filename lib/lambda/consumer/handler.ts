import middy from '@middy/core';
import type { Context, SQSBatchResponse } from 'aws-lambda';
import { createEmitter } from '../../aws/emf.ts';
import type { Platform } from '../../aws/platform.ts';
import { createDocumentClient } from '../../store/document-client.ts';
import { createStores } from '../../store/stores.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import { processInMiddleware } from './batch-middleware.ts';
import { type Batch, type ConsumerEventInput, checkGroupState, openBatch, respond } from './batch-steps.ts';
import { NO_EARLY_TIMEOUT } from './deadline.ts';
import type { Consumer } from './definition.ts';
import type { Observer } from './events.ts';
import { createGroupWatch } from './group-watch.ts';
import { watchedByRuns } from './handler-db.ts';
import { createIncompleteTickets } from './incomplete-tickets.ts';
import type { Instance } from './invocation.ts';
import { logEvent } from './log-event.ts';
import { createMarkerCache } from './marker-cache.ts';
import { createConsumerMetrics } from './metrics.ts';

export type ConsumerHandler = (event: ConsumerEventInput, context: Context) => Promise<SQSBatchResponse>;

/** The Lambda handler of one group. */
export function createConsumerHandler(
  consumer: Consumer,
  group: GroupTopology,
  platform: Platform,
  observer?: Observer,
): ConsumerHandler {
  const stores = createStores(platform);
  const metrics = createConsumerMetrics(createEmitter(platform, group.prefix), group);
  const observe: Observer = (event) => {
    metrics.observe(event);
    logEvent(stores.log, event);
    observer?.(event);
  };
  const instance: Instance = {
    consumer,
    group,
    platform,
    stores,
    queues: stores.queues(group),
    db: watchedByRuns(createDocumentClient(platform.aws)),
    markers: createMarkerCache(),
    watch: createGroupWatch(stores, group),
    metrics,
    observe,
    incomplete: createIncompleteTickets({ stores, group, observe }),
  };

  const handleBatch = async (batch: Batch): Promise<undefined> =>
    batch.admitted ? processInMiddleware(batch) : undefined;
  return middy(handleBatch, NO_EARLY_TIMEOUT).use([
    openBatch(instance),
    respond,
    checkGroupState,
  ] as never) as unknown as ConsumerHandler;
}
