import { unmarshall } from '@aws-sdk/util-dynamodb';
import type { Pipeline } from '../../lib/local/pipeline.ts';

// These pass by the SDK, which would take longer over the scans than the product does over its work.

const PATIENT = new AbortController().signal;

async function call({ embedded }: Pipeline, action: string, input: object) {
  const headers = { authorization: '/dynamodb/aws4_request', 'x-amz-target': action };
  const request = { method: 'POST', path: '/', headers, body: Buffer.from(JSON.stringify(input)) };
  const { status, body } = await embedded.serve(request, PATIENT);
  if (status !== 200) throw new Error(`${action} failed: ${body}`);
  return JSON.parse(body.toString());
}

async function scan(pipeline: Pipeline, TableName: string, ExclusiveStartKey?: object) {
  const { Items, LastEvaluatedKey: next } = await call(pipeline, 'Scan', { TableName, ExclusiveStartKey });
  return [...Items.map((item) => unmarshall(item)), ...(next ? await scan(pipeline, TableName, next) : [])];
}

export const readItems = (pipeline: Pipeline) => scan(pipeline, pipeline.stage.topology.stateTable.name);
export const readEffects = (pipeline: Pipeline) => scan(pipeline, pipeline.stage.topology.tables.effects.name);

/** A row's numbers, to their last digit. */
export async function readCounter(pipeline: Pipeline, id: string): Promise<Record<string, string>> {
  const TableName = pipeline.stage.topology.tables.counters.name;
  const { Item = {} } = await call(pipeline, 'GetItem', { TableName, Key: { id: { S: id } } });
  return Object.fromEntries(Object.entries<{ N?: string }>(Item).flatMap(([name, { N }]) => (N ? [[name, N]] : [])));
}

/** DynamoDB's time to live, which the embedded one leaves out. */
export async function deleteExpired(pipeline: Pipeline) {
  const { name: TableName, ttlAttribute } = pipeline.stage.topology.stateTable;
  for (const { pk, sk, [ttlAttribute]: expiresAt } of await readItems(pipeline)) {
    if (expiresAt * 1_000 < pipeline.embedded.clock.now())
      await call(pipeline, 'DeleteItem', { TableName, Key: { pk: { S: pk }, sk: { S: sk } } });
  }
}
