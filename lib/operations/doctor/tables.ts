import {
  DescribeTableCommand,
  DescribeTimeToLiveCommand,
  DynamoDBClient,
  type GlobalSecondaryIndexDescription,
  type KeySchemaElement,
  type TableDescription,
} from '@aws-sdk/client-dynamodb';
import pLimit from 'p-limit';
import type { AwsClientConfig } from '../../aws/platform.ts';
import { reportError } from '../../core/error-report.ts';
import { describeIndex, describeKeys, indexChanges, obstacles } from '../../topology/table-changes.ts';
import {
  type BusinessTableTopology,
  besidesKeys,
  type IndexTopology,
  type KeyAttribute,
  type KeySchema,
  keysOf,
  type TableShape,
} from '../../topology/table-topology.ts';
import { SETTINGS_FILE, type Topology } from '../../topology/topology.ts';
import { type Check, check, type Status, unread } from './check.ts';

interface LiveTable extends TableShape {
  /** Indexes that are being filled or deleted. */
  unfinished: GlobalSecondaryIndexDescription[];
}

type Finding = [status: Status, detail: string, fix?: string];

const TYPES: Record<string, string> = { S: 'string', N: 'number', B: 'binary' };

/** Each business table's keys, indexes and TTL, against the settings. */
export async function checkTables(
  { tables }: Pick<Topology, 'tables'>,
  aws: AwsClientConfig,
  deploy: string,
): Promise<Check[]> {
  const client = new DynamoDBClient(aws);
  async function checkTable([name, table]: [string, BusinessTableTopology]): Promise<Check[]> {
    const subject = `table ${name}`;
    try {
      return compare(table, await readTable(client, table.name), deploy).map(([status, ...rest]) =>
        check(status, subject, ...rest),
      );
    } catch (error) {
      if (reportError(error).name !== 'ResourceNotFoundException') return unread(subject)(error);
      if (!table.existing) return [check('problem', subject, 'The settings have it, but it is not deployed.', deploy)];
      const detail = `This account and region have no table ${table.name}. Correct existingTables in ${SETTINGS_FILE}.`;
      return [check('problem', subject, detail)];
    }
  }
  const few = pLimit(4);
  return (await Promise.all(Object.entries(tables).map((entry) => few(checkTable, entry)))).flat();
}

/** They can be checked before the first deploy, which is when a wrong key is cheapest to find. */
export function checkExistingTables({ tables }: Topology, aws: AwsClientConfig): Promise<Check[]> {
  const imported = Object.entries(tables).filter(([, { existing }]) => existing);
  return checkTables({ tables: Object.fromEntries(imported) }, aws, '');
}

function compare(table: BusinessTableTopology, live: LiveTable, deploy: string): Finding[] {
  const findings = [
    ...(table.existing ? existingFindings(table, live) : ownFindings(table, live, deploy)),
    ...live.unfinished.map(({ IndexName, IndexStatus }): Finding => {
      const doing = IndexStatus === 'DELETING' ? 'deleting' : 'filling';
      return [
        'warning',
        `The index ${IndexName} is unfinished: DynamoDB is still ${doing} it. Until that ends, it takes no query, and the table no other change.`,
      ];
    }),
  ];
  if (findings.length > 0) return findings;
  const undeclared = table.indexes ? indexChanges(live, table).removed : [];
  const facts = [
    `key ${describeKeys(live)}`,
    ...(table.indexes ?? []).map(({ name }) => `index ${name}`),
    ...undeclared.map(({ name }) => `index ${name} (not declared, so local runs lack it)`),
    ...(live.ttlAttribute ? [`TTL on ${live.ttlAttribute}`] : []),
  ];
  return [['ok', facts.join(', ')]];
}

function ownFindings(table: BusinessTableTopology, live: LiveTable, deploy: string): Finding[] {
  const found = obstacles(live, table);
  if (found.length > 0)
    return found.map((obstacle) => ['problem', `One deploy cannot make it as the settings have it. ${obstacle}`]);
  const { added, removed } = indexChanges(live, table);
  const findings = [
    ...added.map(
      ({ name }): Finding => ['problem', `The settings have the index ${name}, but it is not deployed.`, deploy],
    ),
    ...removed
      .filter(({ name }) => !live.unfinished.some(({ IndexName }) => IndexName === name))
      .map(
        ({ name }): Finding => [
          'warning',
          `It has the index ${name}, and the settings do not. A deploy deletes it, unless it was made by hand or by a deploy that rolled back.`,
          deploy,
        ],
      ),
  ];
  if (live.ttlAttribute === table.ttlAttribute) return findings;
  const ttl = table.ttlAttribute ? 'TTL is off, so no item expires.' : 'TTL is still on, and the settings have it off.';
  return [...findings, ['warning', ttl, deploy]];
}

/** No deploy changes such a table, and it may well have more than the settings know of. */
function existingFindings(table: BusinessTableTopology, live: LiveTable): Finding[] {
  const { added, altered } = indexChanges(live, table);
  const correct = `Correct ${SETTINGS_FILE}`;
  const findings = [
    ...added.map((index): Finding => {
      const known = live.indexes?.map(({ name }) => name).join(', ') || 'none';
      return [
        'problem',
        `${table.name} lacks the index ${index.name}, and no deploy adds one to a table in existingTables. It has: ${known}. ${correct}, or create the index on ${describeIndex(index)}.`,
      ];
    }),
    ...altered
      .filter(({ before, after }) => !serves(before, after))
      .map(
        ({ before, after }): Finding => [
          'problem',
          `The index ${after.name} of ${table.name} is on ${describeIndex(before)}, but the settings have ${describeIndex(after)}. ${correct}, and check the handlers that use it.`,
        ],
      ),
  ];
  const names = (schema: KeySchema): string => JSON.stringify(keysOf(schema).map(({ name }) => name));
  // The settings have no word for a binary key, and a deployed function does not need the types.
  if (names(live) !== names(table) || describeKeys(live).replaceAll(': binary', ': string') !== describeKeys(table)) {
    const detail = `The key of ${table.name} is ${describeKeys(live)}, but the settings have ${describeKeys(table)}. ${correct}.`;
    findings.unshift([names(live) === names(table) ? 'warning' : 'problem', detail]);
  }
  if (!table.ttlAttribute || table.ttlAttribute === live.ttlAttribute) return findings;
  const ttl: Finding = live.ttlAttribute
    ? [
        'problem',
        `The items of ${table.name} expire by ${live.ttlAttribute}, but the settings have ${table.ttlAttribute}. ${correct}, and check what the handlers write.`,
      ]
    : [
        'warning',
        `TTL is off for ${table.name}, so no item expires. Once it is on, DynamoDB deletes every item whose ${table.ttlAttribute} has passed.`,
        `aws dynamodb update-time-to-live --table-name ${table.name} --time-to-live-specification 'Enabled=true,AttributeName=${table.ttlAttribute}'`,
      ];
  return [...findings, ttl];
}

/** An index that holds more than was declared gives a handler all that it got in a local run. */
function serves(live: IndexTopology, { projected, ...keys }: IndexTopology): boolean {
  if (describeKeys(live) !== describeKeys(keys)) return false;
  return live.projected === 'all' || (projected !== 'all' && projected.every((name) => live.projected.includes(name)));
}

async function readTable(client: DynamoDBClient, TableName: string): Promise<LiveTable> {
  const { Table: table = {} } = await client.send(new DescribeTableCommand({ TableName }));
  const { TimeToLiveDescription: ttl } = await client.send(new DescribeTimeToLiveCommand({ TableName }));
  const { GlobalSecondaryIndexes: globals = [], LocalSecondaryIndexes: locals = [] } = table;
  const own = schemaOf(table, table.KeySchema);
  return {
    ...own,
    indexes: [...globals, ...locals].map(({ IndexName: name = '', KeySchema, Projection = {} }) => {
      const keys = schemaOf(table, KeySchema);
      const { ProjectionType, NonKeyAttributes = [] } = Projection;
      return {
        name,
        ...keys,
        projected: ProjectionType === 'ALL' ? 'all' : besidesKeys(NonKeyAttributes, [own, keys]),
      };
    }),
    ttlAttribute: ttl?.TimeToLiveStatus?.startsWith('ENABL') ? ttl.AttributeName : undefined,
    unfinished: globals.filter(({ IndexStatus }) => IndexStatus === 'CREATING' || IndexStatus === 'DELETING'),
  };
}

/** A key of several attributes gets all their names, and so matches none that the settings can declare. */
function schemaOf({ AttributeDefinitions = [] }: TableDescription, elements: KeySchemaElement[] = []): KeySchema {
  const attribute = (role: string): KeyAttribute => {
    const names = elements.filter(({ KeyType }) => KeyType === role).map(({ AttributeName }) => AttributeName);
    const { AttributeType = 'S' } = AttributeDefinitions.find(({ AttributeName }) => AttributeName === names[0]) ?? {};
    return { name: names.join(' + '), type: TYPES[AttributeType] as KeyAttribute['type'] };
  };
  const sortKey = attribute('RANGE');
  return { partitionKey: attribute('HASH'), sortKey: sortKey.name ? sortKey : undefined };
}
