import type { SQSClient } from '@aws-sdk/client-sqs';
import { createSqsClient } from '../aws/sqs-client.ts';
import { createStores, type StorePlatform, type Stores } from './stores.ts';

/** What the drain, the supervisor, the CLI and the console use. A consumer starts sooner without `sqs`. */
export interface Services extends Stores {
  sqs: SQSClient;
}

export function createServices(platform: StorePlatform): Services {
  return { ...createStores(platform), sqs: createSqsClient(platform.aws) };
}
