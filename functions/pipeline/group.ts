import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import type { Consumer } from '../../lib/lambda/consumer/definition.ts';
import { type ConsumerHandler, createConsumerHandler } from '../../lib/lambda/consumer/handler.ts';
import type { GroupTopology } from '../../lib/topology/group-topology.ts';

/** The entry point around each file in `functions/consumers`. */
export function createHandler(consumer: Consumer, group: GroupTopology): ConsumerHandler {
  return createConsumerHandler(consumer, group, lambdaPlatform());
}
