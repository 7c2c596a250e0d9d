import { describe } from 'vitest';
import { startMiniStack } from '../support/ministack.ts';
import { inRealTime } from './aws-back-end.ts';
import { s3Contract } from './s3-contract.ts';

const DIFFERENCES = {
  'a key has at most 1,024 bytes': { because: 'it stores the object', gives: { stored: 'x' } },
};

describe('MiniStack', () => s3Contract(async () => inRealTime(await startMiniStack()), DIFFERENCES));
