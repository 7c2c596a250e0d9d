import { describe } from 'vitest';
import { startDynoxide } from '../support/real-aws.ts';
import { inRealTime } from './aws-back-end.ts';
import { dynamoDbContract } from './dynamodb-contract.ts';
import { indexesContract } from './indexes-contract.ts';

const DIFFERENCES = {
  "an index's key has at most 2,048 bytes": {
    because: 'it stores the item',
    gives: { put: 'accepted', storedBytes: 2_049 },
  },
};

describe('dynoxide', () => dynamoDbContract(async () => inRealTime(await startDynoxide()), DIFFERENCES));

describe('declared indexes on dynoxide', () => indexesContract(async () => inRealTime(await startDynoxide())));
