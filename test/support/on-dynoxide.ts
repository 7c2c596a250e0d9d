import { NodeHttpHandler } from '@smithy/node-http-handler';
import { onTestFinished } from 'vitest';
import { provision } from '../../lib/local/provision.ts';
import { createVirtualClock } from '../../lib/local/virtual-clock.ts';
import { createStores } from '../../lib/store/stores.ts';
import { START, startHarness } from './harness.ts';
import { startDynoxide } from './real-aws.ts';

/** A group's stage with its tables in dynoxide. `local` is the embedded one, whose queues it uses. */
export async function onDynoxide(group) {
  const dynoxide = await startDynoxide();
  onTestFinished(dynoxide.stop);
  const { topology, embedded, stage: local } = await startHarness([group]);
  const { stateTable } = await provision(topology, { sqs: embedded.aws, dynamodb: dynoxide.aws });
  const sqs = embedded.aws.requestHandler;
  const http = new NodeHttpHandler();
  // Only DynamoDB's calls leave the process.
  const handle = (request, options) =>
    (/^DynamoDB/.test(request.headers['x-amz-target']) ? http : sqs).handle(request, options);
  const clock = createVirtualClock(START);
  const aws = { ...dynoxide.aws, requestHandler: { handle } };
  const platform = { ...local.platform, clock, aws, resources: { ...local.platform.resources, stateTable } };
  const stage = { ...local, platform, stores: createStores(platform) };
  return { topology, clock, platform, stage, local };
}
