import { lambdaPlatform } from '../../lib/aws/lambda-platform.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import type { Topology } from '../../lib/topology/topology.ts';

export function createHandler(topology: Topology): ReturnType<typeof createRelayHandler> {
  return createRelayHandler(topology, lambdaPlatform());
}
