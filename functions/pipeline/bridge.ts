import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import { createBridgeHandler } from '../../lib/lambda/bridge/handler.ts';
import type { Topology } from '../../lib/topology/topology.ts';

export function createHandler(topology: Topology): ReturnType<typeof createBridgeHandler> {
  return createBridgeHandler(topology, lambdaPlatform());
}
