import type { Call } from '../call.ts';
import { type Table, validationError } from './dynalite.ts';

/** Refuses what DynamoDB refuses of a Query or a Scan of an index. Each message starts as DynamoDB's own does. */
export function checkIndexRead(table: Table, { IndexName, ConsistentRead, Select }: Call['input']): void {
  const { GlobalSecondaryIndexes: indexes = [], LocalSecondaryIndexes: locals = [] } = table;
  if (IndexName === undefined || locals.some((index) => index.IndexName === IndexName)) return;
  const index = indexes.find((index) => index.IndexName === IndexName);
  if (!index) {
    const known = indexes.map((index) => index.IndexName).join(', ') || 'none';
    throw validationError(
      `The table does not have the specified index: ${IndexName}. Declare it in the table's indexes in splashdown.config.ts, also for one of existingTables. ${table.TableName} has: ${known}.`,
    );
  }
  if (ConsistentRead) {
    throw validationError(
      `Consistent reads are not supported on global secondary indexes. Read ${IndexName} without ConsistentRead, and then get each item from the table by its key.`,
    );
  }
  if (Select === 'ALL_ATTRIBUTES' && index.Projection.ProjectionType !== 'ALL') {
    throw validationError(
      `One or more parameter values were invalid: Select type ALL_ATTRIBUTES is not supported for global secondary index ${IndexName} because its projection type is not ALL. Leave Select out, or get each item from the table by its key.`,
    );
  }
}
