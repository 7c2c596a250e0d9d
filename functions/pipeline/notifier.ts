import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import { createNotifierHandler } from '../../lib/lambda/notifier/handler.ts';
import type { Topology } from '../../lib/topology/topology.ts';

export function createHandler(topology: Topology): ReturnType<typeof createNotifierHandler> {
  return createNotifierHandler(topology, lambdaPlatform());
}
