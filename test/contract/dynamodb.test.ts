import { describe } from 'vitest';
import { embedded, TRANSPORTS } from './aws-back-end.ts';
import { dynamoDbContract } from './dynamodb-contract.ts';
import { indexesContract } from './indexes-contract.ts';

describe.each(TRANSPORTS)('the embedded DynamoDB, %s', (transport) => dynamoDbContract(() => embedded(transport)));

describe('declared indexes on the embedded DynamoDB', () => indexesContract(() => embedded('in process')));
