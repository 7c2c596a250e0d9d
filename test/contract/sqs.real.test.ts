import { describe } from 'vitest';
import { startElasticMq } from '../support/real-aws.ts';
import { inRealTime } from './aws-back-end.ts';
import { sqsContract } from './sqs-contract.ts';

const DIFFERENCES = {
  'a message cannot be hidden beyond 12 hours from its receive': {
    because: 'it takes any visibility timeout',
    gives: [200, 200],
  },
  'FIFO: deduplication can be scoped to the group': { because: 'it ignores DeduplicationScope', gives: ['a'] },
  'MaximumMessageSize counts bytes and attributes': {
    because: 'it ignores MaximumMessageSize',
    gives: { statuses: [200, 200], stored: 2 },
  },
};

describe('ElasticMQ', () => sqsContract(async () => inRealTime(await startElasticMq()), DIFFERENCES));
