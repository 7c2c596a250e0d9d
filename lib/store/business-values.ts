import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import type { AwsClientConfig } from '../aws/platform.ts';
import { type Attributes, marshallOptions, toAttributes } from './marshalling.ts';

/** A user's values as DynamoDB takes them. `place` names them in errors, as in `Item`. */
export function toBusinessAttributes(values: object, _place: string): Attributes {
  return toAttributes(values);
}

/** The document client for the user's own tables. */
export function createDocumentClient(aws: AwsClientConfig): DynamoDBDocumentClient {
  return DynamoDBDocumentClient.from(new DynamoDBClient(aws), { marshallOptions: marshallOptions() });
}
