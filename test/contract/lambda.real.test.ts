import { execFileSync } from 'node:child_process';
import { basename } from 'node:path';
import { Lambda } from '@aws-sdk/client-lambda';
import { describe } from 'vitest';
import { startMiniStack } from '../support/ministack.ts';
import { inRealTime } from './aws-back-end.ts';
import { BATCH_DELETED, BATCH_FAILED, FUNCTION, type LambdaBackEnd, lambdaContract } from './lambda-contract.ts';

// MiniStack needs Python anyway, and Node has no zip writer.
const ZIP = 'import sys, zipfile\nwith zipfile.ZipFile(sys.stdout.buffer, "w") as zip: zip.write(*sys.argv[1:])';

async function start(): Promise<LambdaBackEnd> {
  const backEnd = inRealTime(await startMiniStack());
  const lambda = new Lambda(backEnd.aws);
  const name = basename(FUNCTION.file, '.cjs');
  await lambda.createFunction({
    FunctionName: FUNCTION.name,
    Timeout: FUNCTION.timeout,
    Runtime: 'nodejs24.x',
    Role: 'arn:aws:iam::000000000000:role/contract',
    Handler: `${name}.handler`,
    Code: { ZipFile: execFileSync('python3', ['-c', ZIP, FUNCTION.file, `${name}.js`]) },
  });
  return {
    ...backEnd,
    async mapQueue({ arn }, BatchSize) {
      await lambda.createEventSourceMapping({
        FunctionName: FUNCTION.name,
        EventSourceArn: arn,
        BatchSize,
        FunctionResponseTypes: ['ReportBatchItemFailures'],
      });
    },
  };
}

const DIFFERENCES = {
  'a null list of failures deletes the whole batch': { because: 'it fails the batch', gives: BATCH_FAILED },
  'an unknown or empty identifier fails the whole batch': {
    because: 'it ignores the identifier, and deletes the batch',
    gives: [BATCH_DELETED, BATCH_DELETED],
  },
};

describe('MiniStack', () => lambdaContract(start, DIFFERENCES));
