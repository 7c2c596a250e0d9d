import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { createProducer } from 'splashdown/producer';

const producer = createProducer();

/** Leaves its event in the outbox, as a message's body. */
export async function handler(body: object): Promise<void> {
  const TransactItems = await producer.outbox({ topic: 'ORDERS', body });
  await DynamoDBDocument.from(new DynamoDB()).transactWrite({ TransactItems });
}
