import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import { createSupervisorHandler } from '../../lib/lambda/supervisor/handler.ts';
import type { Topology } from '../../lib/topology/topology.ts';

export function createHandler(topology: Topology): ReturnType<typeof createSupervisorHandler> {
  return createSupervisorHandler(topology, lambdaPlatform());
}
