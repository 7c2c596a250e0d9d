import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import { createDrainHandler } from '../../lib/lambda/drain/handler.ts';
import type { Topology } from '../../lib/topology/topology.ts';

export function createHandler(topology: Topology): ReturnType<typeof createDrainHandler> {
  return createDrainHandler(topology, lambdaPlatform());
}
